#include "tensor/convert.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "base/arithmetic.hpp"
#include "fibril/duplicates.hpp"
#include "levels/level.hpp"
#include "support/refusals.hpp"
#include "support/tensors.hpp"
#include "tensor/dense.hpp"

namespace fibril {
namespace {

using testing::buffer_of;
using testing::dense_values;
using testing::indices_of;
using testing::refuses;
using testing::same_entries;

/// Every format of a rank: all level kinds in all mode orders, COO, and some blocked ones.
std::vector<Format> all_formats(int rank) {
  std::vector<Format> formats;
  std::vector<int> modes(rank);
  std::iota(modes.begin(), modes.end(), 0);
  do {
    for (int compressed = 0; compressed <= 1 << rank; ++compressed) {
      Format& format = formats.emplace_back();
      for (int level = 0; level < rank; ++level) {
        const LevelKind kind =
            (compressed >> level & 1) != 0 ? LevelKind::Compressed : LevelKind::Dense;
        format.levels.push_back(
            {compressed == 1 << rank ? LevelKind::Coordinate : kind, modes[level]});
      }
    }
  } while (std::ranges::next_permutation(modes).found);
  if (rank == 2) {
    formats.push_back(Format::parse("bsr(2,3)", 2));
    formats.push_back(Format::parse("bsr(1,1)", 2));
    formats.push_back(Format::parse("dia", 2));
    formats.push_back(Format::parse("dia:1,0", 2));
  }
  return formats;
}

/// Entries in no order and with duplicates, and a plain map of what they add up to.
struct Sample {
  Entries entries;
  std::map<Shape, double> sums;
};

Sample draw_sample(std::mt19937_64& random, const Shape& shape, std::int64_t count, DType index) {
  Sample sample{{shape, count}};
  std::vector<Shape> coordinates(shape.size());
  std::vector<double> values;
  for (std::int64_t entry = 0; entry < count; ++entry) {
    Shape point;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      const std::int64_t limit =
          index == DType::Int32 ? std::min(shape[mode], kMaxInt32) : shape[mode];
      point.push_back(static_cast<std::int64_t>(random() % limit));
      coordinates[mode].push_back(point.back());
    }
    values.push_back(static_cast<double>(1 + random() % 9));
    sample.sums[point] += values.back();
  }
  for (const Shape& list : coordinates) {
    sample.entries.coordinates.push_back(indices_of(list, index));
  }
  sample.entries.values = buffer_of(values);
  return sample;
}

std::vector<double> expected_values(const Sample& sample, double fill) {
  const Shape& shape = sample.entries.shape;
  std::vector<double> values(saturating_product(shape), fill);
  for (const auto& [point, sum] : sample.sums) {
    std::int64_t position = 0;
    for (std::size_t mode = 0; mode < shape.size(); ++mode) {
      position = position * shape[mode] + point[mode];
    }
    values[position] = sum;
  }
  return values;
}

void expect_sorted_fibers(const Tensor& tensor) {
  for (const Level& level : tensor.pattern()->levels) {
    if (tensor.format().has(LevelKind::Diagonal)) {
      const std::span<std::int64_t> offsets = level.coordinates.buffer.as<std::int64_t>();
      ASSERT_EQ(std::ranges::adjacent_find(offsets, std::greater_equal()), offsets.end());
      continue;
    }
    for (std::int64_t fiber = 0; fiber + 1 < level.bounds.size(); ++fiber) {
      for (std::int64_t at = level.bounds[fiber] + 1; at < level.bounds[fiber + 1]; ++at) {
        ASSERT_LT(level.coordinates[at - 1], level.coordinates[at]);
      }
    }
  }
}

void expect_holds(const Tensor& tensor, const Sample& sample) {
  expect_sorted_fibers(tensor);
  for (const auto& [point, sum] : sample.sums) {
    ASSERT_EQ(tensor.at(point).as_real(), sum);
  }
}

TEST(Convert, EveryFormatGoesToEveryOther) {
  for (int seed = 0; seed < 24; ++seed) {
    std::mt19937_64 random(seed);
    Shape shape(seed % 8 == 7 ? 3 : seed % 3);
    std::ranges::generate(shape, [&] { return random() % 7; });
    const auto count =
        static_cast<std::int64_t>(saturating_product(shape) == 0 ? 0 : random() % 20);
    const DType index = seed % 2 == 0 ? DType::Int32 : DType::Int64;
    const double fill = random() % 3 == 0 ? -1.5 : 0.0;
    const Sample sample = draw_sample(random, shape, count, index);
    const std::vector<double> expected = expected_values(sample, fill);
    const std::vector<Format> formats = all_formats(static_cast<int>(shape.size()));
    for (const Format& from : formats) {
      const std::vector<DType> widths(from.depth(), index);
      const Tensor source = with_index_dtypes(
          combine_entries(sample.entries, Duplicates::Sum, from, fill), widths, widths);
      for (const Format& to : formats) {
        SCOPED_TRACE("seed " + std::to_string(seed) + ": " + from.to_string() + " to " +
                     to.to_string());
        const Tensor target = source.as_format(to);
        ASSERT_EQ(target.format(), to);
        ASSERT_EQ(dense_values(target), expected);
        expect_holds(target, sample);
        if (!shape.empty() && !levels::type_of(to.levels.back().kind).pads) {
          ASSERT_EQ(target.nnz(), std::ssize(sample.sums));
        }
      }
    }
  }
}

TEST(Convert, HugeShapesTakeEitherIndexWidth) {
  for (const DType index : {DType::Int32, DType::Int64}) {
    std::mt19937_64 random(1);
    const Sample sample = draw_sample(random, {std::int64_t{1} << 45, 3, kMaxInt64}, 200, index);
    const Tensor tensor = Tensor::from_entries(sample.entries);
    EXPECT_EQ(tensor.format().to_string(), "sss");
    for (const char* format : {"sss", "coo", "dss:1,2,0", "coo:2,0,1"}) {
      expect_holds(tensor.as_format(format), sample);
    }
    EXPECT_TRUE(refuses(ErrorKind::Memory, "", [&] { (void)tensor.to_dense(); }));
  }
}

TEST(Convert, AParallelTransposeAgreesWithSorting) {
  const testing::ScopedThreads threads(3);
  const Tensor rows = random_tensor({700, 900}, DType::Float32, 1, 0.3);
  const Format csc = Format::parse("csc", 2);
  EXPECT_TRUE(same_entries(rows.as_format(csc), Tensor::from_entries(rows.to_entries(), csc)));
  EXPECT_TRUE(same_entries(rows, rows.as_format(csc)));
}

TEST(Convert, StoredZerosStayUntilPruned) {
  const Entries entries{{2, 2},
                        2,
                        {indices_of({0, 1}), indices_of({1, 0})},
                        DType::Float64,
                        buffer_of<double>({0, 5})};
  const Tensor tensor = Tensor::from_entries(entries);
  EXPECT_EQ(tensor.as_format("coo").as_format("dcsc").nnz(), 2);
  EXPECT_EQ(tensor.prune().nnz(), 1);
  EXPECT_EQ(tensor.to_dense().as_format("csr").nnz(), 1);
}

TEST(Convert, EveryTypeKeepsItsValues) {
  for (const DTypeInfo& info : kDTypes) {
    const Tensor tensor = random_tensor({6, 5}, info.dtype, 2, 0.5);
    EXPECT_EQ(tensor.nnz(), 15);
    EXPECT_TRUE(same_entries(tensor, tensor.as_format("csc").as_format("coo"))) << info.name;
    EXPECT_TRUE(same_entries(tensor, tensor.as_type(DType::Complex128).as_type(info.dtype)))
        << info.name;
  }
}

TEST(Convert, ViewsWithAnyStridesBecomeContiguous) {
  const Buffer storage = buffer_of<double>({0, 1, 2, 3, 4, 5});
  const auto view = [&](std::size_t first, const Shape& strides) {
    return Tensor::view(DType::Float64, {2, 2}, {storage.data() + first * sizeof(double), 0},
                        strides);
  };
  EXPECT_EQ(dense_values(view(0, {1, 3})), (std::vector<double>{0, 3, 1, 4}));
  EXPECT_EQ(dense_values(view(5, {-3, -2})), (std::vector<double>{5, 3, 2, 0}));
  EXPECT_EQ(dense_values(view(1, {0, 1}).as_format("csr")), (std::vector<double>{1, 2, 1, 2}));
  EXPECT_TRUE(may_overlap(view(0, {1, 3}), view(5, {-1, 0})));
  EXPECT_FALSE(may_overlap(view(0, {2, 1}), view(5, {-1, 0})));
}

TEST(Format, ParsesPresetsAndRefusesTheRest) {
  EXPECT_EQ(Format::parse("CSC", 2).to_string(), "ds:1,0");
  EXPECT_EQ(Format::parse("csf", 3).to_string(), "sss");
  EXPECT_EQ(Format::parse("bsr(2, 4)", 2).to_string(), "bsr(2,4)");
  for (const char* text : {"crs", "dsd", "ds:0,0", "ds:1", "ds:", "bsr(0,2)", "bsr(2)", ""}) {
    EXPECT_TRUE(refuses(ErrorKind::Value, text, [&] { Format::parse(text, 2); }));
  }
}

TEST(Random, DependsOnTheSeedAlone) {
  for (const double density : {0.001, 0.4}) {
    const Tensor tensor = random_tensor({300, 200}, DType::Float64, 7, density);
    EXPECT_EQ(tensor.nnz(), std::llround(density * 60000));
    EXPECT_TRUE(same_entries(tensor, random_tensor({300, 200}, DType::Float64, 7, density)));
    EXPECT_FALSE(same_entries(tensor, random_tensor({300, 200}, DType::Float64, 8, density)));
  }
}

}  // namespace
}  // namespace fibril
