#include "brgemm/pack.hpp"

#include <tuple>

#include "base/lru_cache.hpp"
#include "brgemm/block.hpp"
#include "ir/record.hpp"

namespace fibril::brgemm {
namespace {

/// Values of k that are copied for all lines before the next, where each is another stream of
/// memory.
constexpr std::int64_t kStreams = 4;

/// Narrower items have no masked loads before AVX-512.
bool has_masked_loads(DType dtype) {
  return size_of(dtype) >= 4;
}

void emit_copy(ir::Builder& builder, const Method& method, const Block& block,
               const LineRange& lines, const Value& depth,
               FunctionRef<void(const Value& step, const Value& words)> put) {
  const int together = steps_per_read(method, block, lines.lanes);
  const Value steps = depth / method.group;
  const Value whole = steps & -together;
  builder.for_range(0, whole, together, [&](const Value& first) {
    const std::vector<Value> words = read_steps(method, block, lines, first);
    for (int step = 0; step < together; ++step) {
      put(first + step, words[step]);
    }
  });
  if (together > 1) {
    builder.for_range(whole, steps, 1, [&](const Value& step) {
      put(step, read_step(method, block, lines, step, method.group));
    });
  }
  for (int items = 1; items < method.group; ++items) {
    builder.when(equal(depth % method.group, items),
                 [&] { put(steps, read_step(method, block, lines, steps, items)); });
  }
}

/// Its parameters: line groups, their count, source, stride, depth, target, first step.
ir::Function pack_function(const Method& method, DType dtype, int lanes, bool runs_along_memory,
                           bool across) {
  using ir::kInt64;
  using ir::kPointer;
  ir::Builder builder({kPointer, kInt64, kPointer, kInt64, kInt64, kPointer, kInt64});
  const Value source = builder.parameter(2);

  const std::size_t word_bytes = size_of(method.word());
  builder.for_range(0, builder.parameter(1), 1, [&](const Value& number) {
    const ir::Record<LineGroup> line_group(builder.parameter(0), number);
    const ir::Array offsets{line_group[&LineGroup::lines], DType::Int64, true};
    const Value count = line_group[&LineGroup::count];
    const Value width = line_group[&LineGroup::width];
    const Value target =
        offset(builder.parameter(5), line_group[&LineGroup::target] + builder.parameter(6) * width,
               word_bytes);
    const Value depth = across ? line_group[&LineGroup::repeats] : builder.parameter(4);
    const Value pitch = across ? line_group[&LineGroup::pitch] : width;
    const auto copy = [&](bool are_neighbours) {
      Block block{dtype, {}, are_neighbours, runs_along_memory ? 1 : builder.parameter(3)};
      for (int lane = 0; lane < (are_neighbours ? 1 : lanes); ++lane) {
        block.lines.push_back(offset(source, offsets[min(count - 1, lane)], size_of(dtype)));
      }
      const Value mask =
          are_neighbours && has_masked_loads(dtype) ? first_lanes(builder, count, lanes) : true;
      emit_copy(builder, method, block, {0, lanes, lanes, mask}, depth,
                [&](const Value& step, const Value& words) {
                  if (are_neighbours) {
                    prefetch(offset(block.lines[0], (step * method.group + kStreams) * block.stride,
                                    size_of(dtype)));
                  }
                  store(offset(target, step * pitch, word_bytes), words);
                });
    };
    builder.branch(
        runs_along_memory ? false : differ(line_group[&LineGroup::are_neighbours], 0),
        [&] { copy(true); }, [&] { copy(false); });
  });
  return builder.finish();
}

/// A layout is made for each new size, and finding code by its text takes longer than the rest.
std::shared_ptr<const jit::Code> pack_code(const Method& method, DType dtype, int lanes,
                                           bool runs_along_memory, bool across) {
  constexpr std::size_t kPackers = 256;
  const std::tuple key(method, dtype, lanes, runs_along_memory, across);
  static auto* cache =
      new LruCache<const jit::Code, std::decay_t<decltype(key)>>(kPackers);  // outlives exit
  return cache->get(key, [&] { return jit::compile(std::apply(pack_function, key)); });
}

}  // namespace

Packer::Packer(const Method& method, DType dtype, int lanes, std::int64_t stride, bool across)
    : method_(method),
      dtype_(dtype),
      lanes_(lanes),
      stride_(stride),
      across_(across),
      code_(pack_code(method, dtype, lanes, stride == 1 || across, across)) {}

LineGroup Packer::line_group(std::span<const std::int64_t> lines, int count, std::int64_t target,
                             int width) const {
  const int read = has_masked_loads(dtype_) ? count : lanes_;
  bool are_neighbours = read <= std::ssize(lines);
  for (int line = 1; are_neighbours && line < read; ++line) {
    are_neighbours = lines[line] == lines[0] + line;
  }
  return {lines.data(), count, target, width, are_neighbours ? 1 : 0};
}

void Packer::pack(std::span<const LineGroup> line_groups, const std::byte* source,
                  std::int64_t depth, std::byte* target, std::int64_t first_step) const {
  using std::int64_t;
  const auto copy = code_->entry<const LineGroup*, int64_t, const std::byte*, int64_t, int64_t,
                                 std::byte*, int64_t>();
  const int64_t most = stride_ == 1 ? depth : kStreams;
  const int64_t chunk = across_ ? 1 : most;
  const auto item = static_cast<int64_t>(size_of(dtype_));
  for (int64_t k = 0; k < depth; k += chunk) {
    copy(line_groups.data(), std::ssize(line_groups), source + k * stride_ * item, stride_,
         std::min(chunk, depth - k), target, first_step + k / method_.group);
  }
}

}  // namespace fibril::brgemm
