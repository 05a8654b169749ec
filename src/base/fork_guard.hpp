#pragma once

namespace fibril {

/// Makes `fork` wait while it lives. Whoever takes a lock holds one, since the child has none of
/// the other threads and would find their locks taken for ever. Guards may nest.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

}  // namespace fibril
