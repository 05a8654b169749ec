#include <cmath>
#include <random>

#include "io/files.hpp"
#include "io/streams/compression.hpp"
#include "support/tensors.hpp"

namespace fibril {
namespace {

using testing::dense_values;
using testing::refuses;
using Read = testing::Files;
using Values = std::vector<double>;

std::string mtx(const std::string& kind, const std::string& rest) {
  return "%%MatrixMarket matrix " + kind + "\n" + rest;
}

std::string real_mtx(const std::string& rest) {
  return mtx("coordinate real general", rest);
}

std::string npy(const std::string& dictionary, const std::string& data) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dictionary.size()) + '\0' +
         dictionary + data;
}

TEST_F(Read, MatrixMarketSymmetries) {
  const auto values = [&](const std::string& kind, const std::string& rest) {
    return dense_values(read(put("a.mtx", mtx(kind, rest))));
  };
  EXPECT_EQ(values("coordinate real general", "2 2 3\n2 1 1\n1 2 5\n2 1 2\n"),
            (Values{0, 5, 3, 0}));
  EXPECT_EQ(values("coordinate real symmetric", "2 2 2\n1 2 5\n2 2 7\n"), (Values{0, 5, 5, 7}));
  EXPECT_EQ(values("coordinate integer skew-symmetric", "2 2 1\n2 1 5\n"), (Values{0, -5, 5, 0}));
  EXPECT_EQ(values("coordinate pattern symmetric", "2 2 1\n2 1\n"), (Values{0, 1, 1, 0}));
  EXPECT_EQ(values("array real general", "2 3\n1\n2\n3\n4\n5\n6\n"), (Values{1, 3, 5, 2, 4, 6}));
  EXPECT_EQ(values("array real symmetric", "2 2\n1\n2\n3\n"), (Values{1, 2, 2, 3}));
  EXPECT_EQ(values("array integer skew-symmetric", "2 2\n4\n"), (Values{0, -4, 4, 0}));
  for (const char* sizes : {"2 2 1\n", "9000000 9000000 1\n", "5000000000 5000000000 1\n"}) {
    const Tensor tensor =
        read(put("a.mtx", mtx("coordinate complex hermitian", sizes) + "2 1 3 4"));
    EXPECT_EQ(tensor.at(Shape{1, 0}).as_complex(), std::complex(3.0, 4.0));
    EXPECT_EQ(tensor.at(Shape{0, 1}).as_complex(), std::complex(3.0, -4.0));
  }
}

TEST_F(Read, OrdinaryVariationsOfText) {
  const std::string plain = real_mtx("2 2 2\n1 1 1.5\n2 2 1000\n");
  std::string wide = "\xff\xfe";
  for (const char letter : plain) {
    wide += {letter, '\0'};
  }
  for (const std::string& text : std::vector<std::string>{
           "%%matrixmarket MATRIX Coordinate Real General\r\n2 2 2\r\n1 1 1.5\r\n2 2 1E3\r\n",
           "%%MatrixMarket matrix coordinate real general\r2 2 2\r1 1 1.5\r2 2 1000",
           real_mtx("% caf\xc3\xa9\n\n 2\t2  2 \n\n\t+1 1.0 +1.5 % note\n% more\n2 2 1D3\n\n \n"),
           "\xef\xbb\xbf" + plain, wide, io::kGzip.encode(plain),
           io::kGzip.encode(plain.substr(0, 20)) + io::kGzip.encode(plain.substr(20)) +
               std::string(9, '\0')}) {
    EXPECT_EQ(dense_values(read(put("any name", text))), (Values{1.5, 0, 0, 1000})) << text;
  }
  const Values rare = dense_values(read(put("a.tns", "1 -Inf\n2 NaN\n3 1e999\n4 1e-999\n")));
  EXPECT_TRUE(rare[0] == -INFINITY && std::isnan(rare[1]) && rare[2] == INFINITY && rare[3] == 0);
}

TEST_F(Read, ErrorsNameTheFileTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {real_mtx("6 6 3\n1 1 1\n\n7 1 1\n"), "line 5: row 7 is outside the declared 6 x 6 matrix"},
      {real_mtx("6 6 1\r\n1 0 1\r\n"), "line 3: column 0 is below 1"},
      {real_mtx("6 6 1\n1.5 1 1\n"), "line 3: '1.5' is not a coordinate"},
      {real_mtx("6 6 1\n1 18446744073709551617 1\n"), "line 3: '18446744073709551617' is not a"},
      {real_mtx("6 6 1\n1 1 1.5x\n"), "line 3: '1.5x' is not a number"},
      {real_mtx("6 6 1\n1 1 1,5\n"), "line 3: '1,5' is not a number; separate"},
      {real_mtx("6 6 2\n1 1\n2 2 2\n"),
       "line 3: an entry of this file has 3 numbers, and this line has 2"},
      {real_mtx("6 6 1\n1 1 1 0\n"),
       "line 3: an entry of this file has 3 numbers, and this line has 4"},
      {real_mtx("6 6 1\n1 1 1\n2 2 2\n"),
       "line 4: the header promises 1 entries, and the file has 2"},
      {real_mtx("6 6 999999999999999\n1 1 1\n"),
       "line 3: the file ends after 1 of the 999999999999999"},
      {real_mtx("6 -6 0\n"), "line 2: '-6' is not a size"},
      {real_mtx("6 6\n"), "line 2: expected a line with"},
      {mtx("array real general", "9999999999 9999999999\n1\n"), "line 3: the file ends after 1"},
      {mtx("array integer general", "1 1\n2.5\n"), "line 3: '2.5' is not a value of int64"},
      {mtx("coordinate real symmetric", "2 3 0\n"), "line 2: only a square matrix"},
      {mtx("coordinate float general", "2 3 0\n"), "line 1: the banner has 'float'"},
      {"", "line 1: a Matrix Market file starts with"}};
  for (const auto& [text, words] : cases) {
    EXPECT_TRUE(refuses_file("web.mtx", text, "web.mtx, " + words));
  }
  EXPECT_TRUE(
      refuses_file("a.mtx.gz", io::kGzip.encode(real_mtx("6 6 0\n")).substr(0, 30), "truncated"));
  EXPECT_TRUE(refuses_file("a.mtx", "BZh91AY", "bzip2"));
  EXPECT_TRUE(refuses_file("a.bin", "\1\2\3", "neither the contents nor the name"));
  EXPECT_TRUE(refuses(ErrorKind::Os, "No such file", [&] { read(folder / "absent.mtx"); }));
  EXPECT_TRUE(refuses(ErrorKind::Os, "Is a directory", [&] { read(folder); }));
}

TEST_F(Read, ALongShuffledFileIsTheSameOnAnyThreads) {
  constexpr std::int64_t kOrder = 300;
  std::mt19937_64 random(0);
  std::string text = mtx("coordinate real symmetric", "300 300 100000\n");
  Values expected(kOrder * kOrder);
  for (int entry = 0; entry < 100000; ++entry) {
    const std::uint64_t row = random() % (entry % 50 == 0 ? kOrder : 50);  // long rows and short
    const std::uint64_t column = random() % (row + 1);
    const std::string value = "0." + std::to_string(random() % 1000);
    text += std::to_string(row + 1) + ' ' + std::to_string(column + 1) + ' ' + value;
    text += entry % 1000 == 0 ? "\r\n% a comment\r\n" : "\r\n";
    expected[column * kOrder + row] = expected[row * kOrder + column] += std::stod(value);
  }
  const std::string damaged = text + "x\n" + text;
  for (const int count : {1, 3}) {
    const testing::ScopedThreads threads(count);
    EXPECT_EQ(dense_values(read(put("a.mtx", text))), expected);
    EXPECT_TRUE(refuses_file("a.mtx", damaged, "line 100103: 'x' is not a coordinate"));
  }
}

TEST_F(Read, FrosttShapesAndBases) {
  EXPECT_EQ(read(put("a.tns", "# a title\n2 1 3 1.5\n1 4 1 2\n")).shape(), (Shape{2, 4, 3}));
  EXPECT_EQ(read(put("a.tns", "# shape 8 37 10\n2 1 3 1.5\n")).shape(), (Shape{8, 37, 10}));
  EXPECT_EQ(read(put("a.tns", "# shape of things\n2 1.5\n")).shape(), (Shape{2}));
  EXPECT_EQ(dense_values(read(put("a.tns", "1 0 7\n0 1 8\n"))), (Values{0, 8, 7, 0}));
  EXPECT_TRUE(
      refuses_file("a.tns", "# shape 2 2 2\n1 1 1 1\n1 3 1 1\n",
                   "line 3: coordinate 3 of mode 1 is outside the declared 2 x 2 x 2 tensor"));
  EXPECT_TRUE(refuses_file("a.tns", "1 1 1 1\n1 1 1\n", "line 2: an entry of this file has 4"));
  EXPECT_TRUE(refuses_file("a.tns", "# nothing\n", "no entries"));
}

TEST_F(Read, NpyOrdersAndFaults) {
  const std::string columns = "{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 2L)}";
  const std::string data("\0\1\0\2\0\3\1\0", 8);
  EXPECT_EQ(dense_values(read(put("a.npy", npy(columns, data)))), (Values{1, 3, 2, 256}));
  EXPECT_TRUE(refuses_file("a.npy", npy(columns, "abc"), "8 bytes, and 3 follow"));
  EXPECT_TRUE(refuses_file("a.npy", npy(columns, "").substr(0, 30), "ends within its header"));
  EXPECT_TRUE(refuses_file(
      "a.npy",
      npy("{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999, 99999999999)}", ""),
      "the header promises"));
  EXPECT_TRUE(refuses(ErrorKind::Type, "'|O'", [&] {
    read(put("a.npy", npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,)}", "pickle")));
  }));
}

TEST_F(Read, OptionsOverrideTheFile) {
  const auto column = put("a.mtx", real_mtx("3 1 1\n2 1 5\n"));
  const Tensor tensor = read(column, {"dense", DType::Int8, Shape{4, 1}, Scalar(9)});
  EXPECT_TRUE(tensor.is_dense() && tensor.dtype() == DType::Int8);
  EXPECT_EQ(dense_values(tensor), (Values{9, 5, 9, 9}));
  EXPECT_EQ(read(column, {.shape = Shape{3}}).at(Shape{1}).as_real(), 5);
  EXPECT_TRUE(
      refuses(ErrorKind::Value, "a.mtx: entry 0", [&] { read(column, {.shape = Shape{1, 1}}); }));
  EXPECT_TRUE(refuses(ErrorKind::Value, "cannot be read as",
                      [&] { read(column, {.shape = Shape{2, 2, 2}}); }));
  EXPECT_EQ(read(put("a.tns", "1 9007199254740993\n"), {.dtype = DType::Int64}).item().as_integer(),
            9007199254740993);
}

TEST_F(Read, DamagedFilesAreReadOrRefusedButNeverCrash) {
  std::mt19937_64 random(0);
  const std::vector<std::pair<std::string, std::string>> samples{
      {"a.mtx", mtx("coordinate complex hermitian", "3 3 2\n2 1 1.5 2\n3 3 1e3 0\n")},
      {"a.mtx", mtx("array real symmetric", "2 2\n1\n2\n3\n")},
      {"a.tns", "# shape 3 4 5\n1 2 3 4.5\n3 4 5 6\n"},
      {"a.npy", npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2), }", "abcd")},
      {"a.tns.gz", io::kGzip.encode("1 2 3\n")}};
  const std::string letters("0019 \n\r-.e%#(,\0", 15);
  for (int round = 0; round < 3000; ++round) {
    auto [name, bytes] = samples[round % samples.size()];
    bytes.replace(random() % bytes.size(), random() % 3, random() % 3,
                  letters[random() % letters.size()]);
    bytes.resize(round % 7 == 0 ? random() % bytes.size() : bytes.size());
    try {
      const Tensor tensor = read(put(name, bytes));
      EXPECT_EQ(Tensor::from_entries(tensor.to_entries()).shape(), tensor.shape());
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::Internal) << bytes;
      EXPECT_NE(std::string(error.what()).find(name), std::string::npos) << error.what();
    }
  }
}

}  // namespace
}  // namespace fibril
