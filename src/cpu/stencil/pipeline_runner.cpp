#include "cpu/stencil/pipeline_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/thread_pool.hpp"
#include "cpu/nest/partition.hpp"
#include "cpu/runtime/memory.hpp"
#include "cpu/runtime/tasks.hpp"
#include "cpu/stencil/lanes.hpp"
#include "cpu/stencil/pass.hpp"
#include "cpu/stencil/pipeline_tiles.hpp"
#include "tensor/dense.hpp"

namespace fibril::cpu {
namespace {

using namespace stencil;

/// A band has at least this many rows for each that it computes again.
constexpr std::int64_t kRowsPerRepeat = 16;

/// In row-major order, with room for reads beyond the last entry.
Buffer copy_table(const Tensor& table) {
  const std::int64_t bytes =
      table.nnz() * static_cast<std::int64_t>(size_of(table.dtype())) + kTableSlack;
  Buffer copy = Buffer::allocate(bytes, 1);
  std::memset(copy.data() + bytes - kTableSlack, 0, kTableSlack);
  copy_dense(table, Tensor::view(table.dtype(), table.shape(), copy));
  return copy;
}

}  // namespace

PipelineRunner::PipelineRunner(const Setting& setting, const plan::Stencil& step)
    : plan_(setting.plan),
      step_(step),
      pipeline_((*setting.pipelines)[step.number]),
      compile_seconds_(setting.compile_seconds) {}

std::shared_ptr<const PipelineRunner::Kernels> PipelineRunner::kernels() const {
  return kernels_.get(std::string(), [&] {
    const Stopwatch stopwatch(compile_seconds_);
    auto made = std::make_shared<Kernels>();
    for (int pass = 0; pass < std::ssize(pipeline_.passes); ++pass) {
      made->push_back(jit::compile(lower_pass(pipeline_, pass, plan_.target.unit)));
    }
    return made;
  });
}

int PipelineRunner::count_threads() const {
  double cycles = 0;
  for (const stencil::Pass& pass : pipeline_.passes) {
    cycles += static_cast<double>(pipeline_.grid.row * pipeline_.grid.column) * pass.operations /
              pass.lanes;
  }
  return count_workers(plan_.target, cycles);
}

void PipelineRunner::run(Call& call, Outs outs, Results results) const {
  for (const auto& [statement, stored] : step_.operands) {
    call.tensors[statement] = call.tensors[stored];
  }
  for (std::size_t at = 0; at < results.size(); ++at) {
    const int tensor = step_.results[at];
    call.tensors[tensor] = &results[at].emplace(dense_result(plan_, tensor, call, outs[at]));
  }
  const std::shared_ptr<const Kernels> code = kernels();
  PipelineRun shared{pipeline_, call, *code};
  std::vector<Buffer> tables;
  for (const Table& table : pipeline_.tables) {
    tables.push_back(copy_table(table.values ? *table.values : *call.tensors[table.tensor]));
    shared.tables.push_back(tables.back().data());
  }
  for (const stencil::Pass& pass : pipeline_.passes) {
    shared.extra = {std::max(shared.extra.row, pass.extra.row),
                    std::max(shared.extra.column, pass.extra.column)};
  }
  const auto [rows, columns] = pipeline_.grid;
  const int threads = count_threads();
  const std::int64_t strips = ceil_divide(columns, pipeline_.strip);
  const std::int64_t bands_per_thread =
      std::clamp<std::int64_t>(rows / threads / (kRowsPerRepeat * (shared.extra.row + 1)), 1,
                               ceil_divide(kTasksPerThread, strips));
  const std::int64_t bands = threads == 1 ? 1 : std::min(rows, threads * bands_per_thread);
  std::vector<std::optional<TileWorker>> workers(threads);
  parallel_for(bands * strips, threads, [&](std::int64_t task, int number) {
    std::optional<TileWorker>& worker = workers[number];
    const std::int64_t band = task / strips;
    const std::int64_t left = task % strips * pipeline_.strip;
    (worker ? *worker : worker.emplace(shared))
        .run({share_start(rows, band, bands), left},
             {share_start(rows, band + 1, bands), std::min(left + pipeline_.strip, columns)});
  });
}

std::string PipelineRunner::explain(Call& call, Stage stage) const {
  if (stage == Stage::Plan) {
    return stencil::explain(pipeline_, call.program);
  }
  std::string text;
  const auto passes = static_cast<int>(pipeline_.passes.size());
  for (int pass = passes; pass-- > 0;) {
    const ir::Function function = lower_pass(pipeline_, pass, plan_.target.unit);
    text += comment(stage, fmt::format("pass {} of a pipeline", passes - pass));
    text += explain_code(function, stage);
  }
  return text;
}

}  // namespace fibril::cpu
