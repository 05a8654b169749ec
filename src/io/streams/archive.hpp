// Tar and zip files, through libarchive.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/streams/input.hpp"
#include "io/streams/output.hpp"

namespace fibril::io {

bool is_zip(std::string_view bytes);
bool is_tar(std::string_view bytes);

/// The paths of the regular files in an archive, each once, sorted.
std::vector<std::string> list_members(const Input& input);

/// Refuses a member of more than `limit` bytes.
Input extract_member(const Input& input, const std::string& member, std::size_t limit);

/// Refuses `input.member`, which fits none of `names` or several, and lists them.
[[noreturn]] void refuse_choice(const Input& input, std::string_view noun,
                                std::span<const std::string> names, bool none_fits);

/// The one of `names` that `input.member` gives, or the only one if it gives none.
std::string choose_name(const Input& input, std::string_view noun,
                        std::span<const std::string> names);

struct ZipMember {
  std::string name;
  std::string header;
  Buffer body;  ///< follows the header
};

/// Members are stored uncompressed. The same members always give the same bytes.
void write_zip(Output& output, std::span<const ZipMember> members);

}  // namespace fibril::io
