#include "io/text/compressed_lists.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "io/text/lines.hpp"
#include "tensor/arrays.hpp"

namespace fibril::io {
namespace {

constexpr std::array<std::string_view, 2> kModeNames{"row", "column"};

}  // namespace

void check_promise(const Input& input, const char* at, std::int64_t count, std::string_view what) {
  if (count > end_of(input) - at) {
    refuse_at(input, at,
              fmt::format("the header promises {} {}, and only {} bytes follow", count, what,
                          end_of(input) - at));
  }
}

CompressedLists::CompressedLists(const Input& input, const char* at, ListLayout layout)
    : input_(input), layout_(std::move(layout)), outer_(layout_.by_columns ? 1 : 0) {
  check_promise(input, at, layout_.shape[outer_], layout_.by_columns ? "columns" : "rows");
  check_promise(input, at, layout_.count, "entries");
  const DType index = index_dtype_for(std::ranges::max(layout_.shape));
  entries_ = {layout_.shape,
              layout_.count,
              {allocate_indices(layout_.count, index), allocate_indices(layout_.count, index)}};
}

void CompressedLists::add_pointer(const char* at, std::int64_t pointer) {
  const auto refuse = [&](std::string_view rule, std::int64_t bound) {
    refuse_at(input_, at,
              fmt::format("{} pointer {} of {} is {}, and must be {} {}", kModeNames[outer_],
                          pointers_ + 1, pointer_count(), pointer, rule, bound));
  };
  const std::int64_t last = layout_.count + layout_.base;
  if (pointers_ == 0 && pointer != layout_.base) {
    refuse("where counting starts, at", layout_.base);
  }
  if (pointer < previous_ + layout_.base) {
    refuse("at least the one before it,", previous_ + layout_.base);
  }
  if (pointer > last) {
    refuse("within the header's entries, which end at", last);
  }
  if (pointers_ + 1 == pointer_count() && pointer != last) {
    refuse("the end of the header's entries,", last);
  }
  const std::int64_t begin = std::exchange(previous_, pointer - layout_.base);
  visit_indices(entries_.coordinates[outer_], [&]<class Index>(std::span<Index> fibers) {
    std::ranges::fill(fibers.subspan(begin, previous_ - begin), static_cast<Index>(pointers_ - 1));
  });
  ++pointers_;
}

void CompressedLists::add_index(const char* at, std::int64_t index) {
  const int inner = 1 - outer_;
  if (index < layout_.base) {
    refuse_at(input_, at,
              fmt::format("{} {} is below {}, where counting starts", kModeNames[inner], index,
                          layout_.base));
  }
  if (index - layout_.base >= layout_.shape[inner]) {
    refuse_at(input_, at,
              fmt::format("{} {} is outside the declared {} matrix", kModeNames[inner], index,
                          describe_shape(layout_.shape)));
  }
  visit_indices(entries_.coordinates[inner], [&]<class Index>(std::span<Index> indices) {
    indices[indices_++] = static_cast<Index>(index - layout_.base);
  });
}

}  // namespace fibril::io
