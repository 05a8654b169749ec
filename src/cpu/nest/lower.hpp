#pragma once

#include <cstdint>
#include <vector>

#include "cpu/nest/schedule.hpp"
#include "ir/ir.hpp"

namespace fibril::cpu {

/// An appended result is sized first and filled second. Other results only need `Fill`.
enum class Pass : std::uint8_t {
  Bound,  ///< a quick upper bound on the entries of each level
  Count,  ///< their exact number
  Fill,
};

/// What a kernel reads from its first parameter, an array of `Slot`s. Only a sweep uses the second.
struct Argument {
  enum class Kind : std::uint8_t {
    Values,             ///< of tensor `id`
    Bounds,             ///< of tensor `id`, level `part`
    Coordinates,        ///< of tensor `id`, level `part`
    Positions,          ///< of tensor `id`, level `part`
    Size,               ///< of tensor `id`, mode `part`
    Stride,             ///< of tensor `id`, mode `part`
    Extent,             ///< of index `id`
    Constant,           ///< number `id` of the kernel's constants
    Function,           ///< number `id` of the kernel's functions
    MostEntries,        ///< that memory could hold, after which counting stops
    Ahead,              ///< the call's
    ResultBounds,       ///< level `part`
    ResultCoordinates,  ///< level `part`
    // The rest differ from task to task.
    ResultValues,  ///< of result `id`: the nest's own, then its companions
    Begin,         ///< of the task's share of the split loop
    End,
    Entries,  ///< of level `part` before this task; the kernel adds its own
    Scratch,  ///< number `id` of the worker's scratch memory
  };

  Kind kind;
  int id = 0;
  int part = 0;

  bool operator==(const Argument&) const = default;
};

/// Room for an integer, a pointer or any number.
struct alignas(16) Slot {
  std::int64_t word;
  std::int64_t rest;
};

/// Memory that each worker has to itself. Kernels leave it fit for the next task.
struct Scratch {
  Argument extent;      ///< of the dimension that an array covers
  int shift = 0;        ///< an item stands for 2^shift coordinates
  Scalar initial;       ///< of every item
  bool is_set = true;   ///< else that gives only their type
  int hash_levels = 0;  ///< if not 0, a `HashWorkspace` in place of an array
};

/// Arrays of scratch memory have this many items beyond their last, for whole-vector reads.
inline constexpr std::int64_t kScratchSlack = 64;

/// The status of a count that has passed `MostEntries`.
inline constexpr std::int64_t kTooManyEntries = -1;

/// The status of a kernel whose check of coordinates has failed.
inline constexpr std::int64_t kNotCanonical = -3;

/// A kernel returns 0, or 1 + the place in `failures` of the node that had no value.
struct Kernel {
  ir::Function function;
  std::vector<Argument> arguments;
  std::vector<Scalar> constants;
  std::vector<void*> functions;
  std::vector<Scratch> scratch;
  std::vector<lang::Expr> failures;
  bool streams = false;  ///< whether `finish_streams` must follow it
};

Kernel lower(const plan::Plan& plan, const plan::Nest& nest, const Schedule& schedule, Pass pass);

}  // namespace fibril::cpu
