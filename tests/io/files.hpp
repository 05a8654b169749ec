#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "fibril/io.hpp"
#include "support/refusals.hpp"

namespace fibril::testing {

/// In memory where there is room, since the tests write thousands of files and each is synced.
inline std::filesystem::path scratch_root() {
  constexpr std::uintmax_t kRoom = 1 << 30;
  const std::filesystem::path memory = "/dev/shm";
  const bool has_room = access(memory.c_str(), W_OK) == 0 && space(memory).available > kRoom;
  return has_room ? memory : std::filesystem::temp_directory_path();
}

/// Gives each test an empty folder.
class Files : public ::testing::Test {
 protected:
  void SetUp() override { create_directories(folder); }
  void TearDown() override { remove_all(folder); }

  [[nodiscard]] std::filesystem::path put(const std::string& name, const std::string& bytes) const {
    remove(folder / name);  // Truncating a file makes some file systems flush it.
    std::ofstream(folder / name, std::ios::binary) << bytes;
    return folder / name;
  }

  [[nodiscard]] std::string get(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(folder / name, std::ios::binary).rdbuf();
    return bytes.str();
  }

  [[nodiscard]] ::testing::AssertionResult refuses_file(const std::string& name,
                                                        const std::string& bytes,
                                                        const std::string& words) const {
    return refuses(ErrorKind::Value, words, [&] { read(put(name, bytes)); });
  }

  std::filesystem::path folder = scratch_root() / ("fibril-test-" + std::to_string(getpid()));
};

}  // namespace fibril::testing
