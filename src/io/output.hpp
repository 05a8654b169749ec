#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/function_ref.hpp"

namespace fibril::io {

/// A file that is written under a temporary name, and takes its place only on `commit`.
class Output {
 public:
  Output(const std::filesystem::path& path, bool gzipped);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output();

  [[nodiscard]] const std::string& name() const { return name_; }

  void write(std::string_view bytes);

  /// Writes `make(0)` to `make(count - 1)` in order. They are made, and compressed, in parallel.
  void write_pieces(std::int64_t count, FunctionRef<std::string(std::int64_t)> make);

  void commit();

 private:
  void create_temporary();
  void put(std::string_view bytes);
  [[noreturn]] void refuse(int error_number) const;

  std::string name_;
  bool gzipped_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;  // empty for a pipe or a device, which is written in place
  int descriptor_ = -1;
};

}  // namespace fibril::io
