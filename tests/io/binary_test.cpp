#include <sys/resource.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>

#include "io/files.hpp"
#include "io/streams/compression.hpp"
#include "support/dice.hpp"
#include "support/tensors.hpp"

namespace fibril {
namespace {

using testing::Dice;
using testing::refuses;
using testing::same_entries;
using Binary = testing::Files;

const std::vector<std::string> kCompressions{".gz", ".bz2", ".xz", ".zst"};
const std::vector<std::string> kNames{"a.npy",    "a.npz",    "a.safetensors", "a.mtx",
                                      "a.npz.gz", "a.npy.xz", "a.mtx.bz2",     "a.tns.zst"};

Format any_format(Dice& dice, int rank) {
  if (rank == 2 && dice.one_in(3)) {
    return Format::parse(dice.among({"bsr(1,1)", "bsr(2,2)", "bsr(3,2)", "dia", "dia:1,0"}), rank);
  }
  const bool is_list = dice.one_in(5);
  Format format = Format::uniform(LevelKind::Coordinate, rank);
  for (LevelFormat& level : format.levels) {
    level.kind = is_list ? level.kind : dice.among({LevelKind::Dense, LevelKind::Compressed});
  }
  return {dice.shuffled(format.levels)};
}

/// Its values are any bits, so NaNs with payloads and subnormals occur.
Tensor any_tensor(Dice& dice, DType dtype) {
  Shape shape(dice.among({0, 1, 2, 2, 2, 3, 4}));
  std::ranges::generate(shape, [&] { return dice.among({0, 1, 2, 3, 4, 5, 6, 6, 6}); });
  const Tensor pattern = random_tensor(shape, dtype, dice.below(1000), dice.among({0.0, 0.2, 0.9}));
  Entries entries = pattern.to_entries();
  for (std::uint8_t& byte : entries.values.as<std::uint8_t>()) {
    byte = static_cast<std::uint8_t>(dtype == DType::Bool ? dice.below(2)
                                                          : dice.among({0, 255, dice.below(256)}));
  }
  const double fill = is_inexact(dtype) ? dice.among<double>({0, 0, -0.0, 2.5, -HUGE_VAL, NAN})
                                        : dice.among<double>({0, 0, 1});
  return Tensor::from_entries(entries, any_format(dice, pattern.rank()), Scalar(fill).cast(dtype));
}

/// Runs `action` with no room for more than 1000 bytes in any file.
void with_little_room(void (*on_overflow)(int), FunctionRef<void()> action) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, on_overflow);
  setrlimit(RLIMIT_FSIZE, &small);
  action();
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
}

std::ptrdiff_t count_files(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST_F(Binary, NpzKeepsEveryTypeFormatAndFill) {
  Dice dice(1);
  for (int round = 0; round < 60; ++round) {
    for (const DTypeInfo& info : kDTypes) {
      const Tensor tensor = any_tensor(dice, info.dtype);
      SCOPED_TRACE(std::string(info.name) + ' ' + describe_shape(tensor.shape()) + ' ' +
                   tensor.format().to_string());
      write(folder / "a.npz", tensor);
      const Tensor back = read(folder / "a.npz");
      remove(folder / "a.npz");
      ASSERT_EQ(back.format(), tensor.format());
      ASSERT_TRUE(back.fill().identical(tensor.fill()));
      ASSERT_TRUE(same_entries(tensor, back));
    }
  }
}

TEST_F(Binary, DenseFormatsKeepEveryBitUnderEveryCompression) {
  Dice dice(2);
  for (const std::string format : {"a.npy", "a.safetensors"}) {
    for (const DTypeInfo& info : kDTypes) {
      if (info.dtype == (format == "a.npy" ? DType::BFloat16 : DType::Complex128)) {
        continue;
      }
      for (const std::string suffix : {"", "", "", "", ".gz", ".bz2", ".xz", ".zst"}) {
        const Tensor tensor = any_tensor(dice, info.dtype);
        SCOPED_TRACE(format + suffix + ' ' + std::string(info.name));
        write(folder / (format + suffix), tensor);
        ASSERT_TRUE(same_entries(tensor.to_dense(), read(folder / (format + suffix))));
        remove(folder / (format + suffix));
      }
    }
  }
}

TEST_F(Binary, EveryCutAndFlipIsRefusedOrHarmless) {
  const Tensor tensor = random_tensor({4, 5}, DType::Int8, 3, 0.4).as_format("csf").with_fill(3);
  for (const std::string name : {"a.npz", "a.npy.gz", "a.npy.bz2", "a.npy.xz", "a.npy.zst"}) {
    write(folder / name, tensor);
    const Tensor expected = read(folder / name);
    const std::string whole = get(name);
    for (std::size_t at = 0; at < whole.size(); at += 1 + whole.size() / 200) {
      std::string flipped = whole;
      flipped[at] ^= 2;
      for (const std::string& bytes : {flipped, whole.substr(0, at)}) {
        SCOPED_TRACE(name + ' ' + std::to_string(at));
        remove(folder / name);
        try {
          const Tensor back = read(put(name, bytes));
          ASSERT_TRUE(same_entries(expected, back) && back.fill().identical(expected.fill()));
        } catch (const Error& error) {
          ASSERT_EQ(error.kind(), ErrorKind::Value) << error.what();
          ASSERT_TRUE(std::string(error.what()).starts_with((folder / name).native()));
        }
      }
    }
  }
}

TEST_F(Binary, ExpansionStopsAtItsLimit) {
  const std::string zeros(100'000, '\0');
  for (const std::string& suffix : kCompressions) {
    const io::Compression& compression = *io::compression_by_name(suffix);
    const std::string packed = compression.encode(zeros) + compression.encode(zeros);
    EXPECT_EQ(compression.decode(packed, "a", 200'000).bytes(), 200'001);
    EXPECT_TRUE(refuses(ErrorKind::Value, "a: this unpacks to more than",
                        [&] { compression.decode(packed, "a", 199'999); }));
  }
}

TEST_F(Binary, ConstantArraysThatWeWriteStayWithinTheRatio) {
  const Tensor zeros = Tensor::full({1 << 18}, 0.0);
  for (const std::string& suffix : kCompressions) {
    write(folder / ("a.npy" + suffix), zeros);
    constexpr std::size_t kCopies = 1 << 16;
    EXPECT_GE(io::expansion_limit(kCopies * get("a.npy" + suffix).size()),
              kCopies * zeros.values().bytes());
  }
}

TEST_F(Binary, AMappedFileThatShrinksIsRefused) {
  const std::filesystem::path path = put("a.txt", std::string(5 << 20, 'x'));
  const io::Input input = io::load(path);
  ASSERT_TRUE(input.mapped);
  input.check_unchanged();
  resize_file(path, 10);
  EXPECT_EQ(input.bytes()[4 << 20], '\0');
  EXPECT_TRUE(refuses(ErrorKind::Os, "changed while", [&] { input.check_unchanged(); }));
}

TEST_F(Binary, ATensorOutlivesItsFile) {
  const Tensor tensor = random_tensor({700, 1000}, DType::Float64, 4);
  for (const std::string name : {"a.npy", "a.npz", "a.safetensors"}) {
    write(folder / name, tensor);
    const Tensor back = read(folder / name);
    resize_file(folder / name, 0);
    EXPECT_TRUE(std::ranges::equal(tensor.values().as<double>(), back.values().as<double>()));
  }
}

TEST_F(Binary, AFullDiskLeavesTheOldFile) {
  const Tensor tensor = random_tensor({40, 40}, DType::Float64, 5);
  for (const std::string& name : kNames) {
    const std::filesystem::path path = put(name, "old");
    ::testing::AssertionResult refused = ::testing::AssertionFailure();
    with_little_room(SIG_IGN, [&] {
      refused = refuses(ErrorKind::Os, name + ": File too large", [&] { write(path, tensor); });
    });
    EXPECT_TRUE(refused);
    EXPECT_EQ(get(name), "old");
  }
  EXPECT_EQ(count_files(folder), kNames.size());
}

TEST_F(Binary, AKillInTheMiddleOfAWriteLeavesTheOldFile) {
  const Tensor tensor = random_tensor({40, 40}, DType::Float64, 6);
  for (const std::string& name : kNames) {
    const std::filesystem::path path = put(name, "old");
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      with_little_room([](int) { raise(SIGKILL); }, [&] { write(path, tensor); });
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << name;
    EXPECT_EQ(get(name), "old");
  }
}

}  // namespace
}  // namespace fibril
