#include "io/streams/replace.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <optional>
#include <string>
#include <system_error>

namespace fibril::io {
namespace {

constexpr const char* kAclAttribute = "system.posix_acl_access";

void check_call(bool succeeded) {
  if (!succeeded) {
    throw std::system_error(errno, std::generic_category());
  }
}

class OpenFile {
 public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) { check_call(descriptor >= 0); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() { close(descriptor_); }

  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// What `get(data, room)` gives, which is a list of attributes or the value of one.
template <class Get>
std::optional<std::string> attribute_bytes(const Get& get) {
  std::string bytes(XATTR_SIZE_MAX, '\0');
  const ssize_t size = get(bytes.data(), bytes.size());
  return size < 0 ? std::nullopt : std::optional(bytes.substr(0, size));
}

/// These vouch for the old contents, so the system drops or renews them on any write.
bool is_bound_to_contents(std::string_view attribute) {
  return attribute == "security.capability" || attribute == "security.ima" ||
         attribute == "security.evm";
}

bool copy_attribute(const char* old, int fresh, const char* name) {
  const std::optional<std::string> value = attribute_bytes(
      [&](char* data, std::size_t room) { return getxattr(old, name, data, room); });
  // A security label that is right already may not be ours to set.
  const std::optional<std::string> own = attribute_bytes(
      [&](char* data, std::size_t room) { return fgetxattr(fresh, name, data, room); });
  return value && (value == own || fsetxattr(fresh, name, value->data(), value->size(), 0) == 0);
}

bool copy_attributes(const char* old, int fresh) {
  const std::optional<std::string> names =
      attribute_bytes([&](char* data, std::size_t room) { return listxattr(old, data, room); });
  if (!names) {
    return errno == ENOTSUP;
  }
  // The folder's default ACL may grant what the old file did not.
  if (fremovexattr(fresh, kAclAttribute) != 0 && errno != ENODATA && errno != ENOTSUP) {
    return false;
  }
  for (std::size_t at = 0; at < names->size(); at = names->find('\0', at) + 1) {
    const char* const name = names->c_str() + at;
    if (!is_bound_to_contents(name) && !copy_attribute(old, fresh, name)) {
      return false;
    }
  }
  return true;
}

/// Cuts `target` to length last, so that its blocks are still there to restore it into.
void copy_contents(int source, int target) {
  constexpr std::size_t kBytesPerCall = std::size_t{1} << 30;
  check_call(lseek(target, 0, SEEK_SET) == 0);
  off_t copied = 0;
  for (ssize_t sent = -1; sent != 0;) {
    sent = sendfile(target, source, &copied, kBytesPerCall);
    check_call(sent >= 0 || errno == EINTR);
  }
  check_call(ftruncate(target, copied) == 0);
  sync_to_disk(target);
}

}  // namespace

std::filesystem::path create_beside(const std::filesystem::path& file, std::string_view prefix,
                                    std::string_view extension,
                                    FunctionRef<bool(const char*)> create) {
  static std::atomic<unsigned> serial{0};
  for (;;) {
    std::filesystem::path name =
        file.parent_path() / fmt::format("{}-{}-{}.{}", prefix, getpid(), serial++, extension);
    if (create(name.c_str())) {
      return name;
    }
    if (errno != EEXIST) {
      return {};
    }
  }
}

void sync_to_disk(int descriptor) {
  int status = fsync(descriptor);
  while (status != 0 && errno == EINTR) {
    status = fsync(descriptor);
  }
  check_call(status == 0 || errno == EINVAL || errno == ENOTSUP);
}

void sync_folder_of(const std::filesystem::path& file) {
  const int folder = open((file.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // A folder that may be written but not listed cannot be opened.
  if (folder >= 0 || errno != EACCES) {
    sync_to_disk(OpenFile(folder).get());
  }
}

bool can_take_place(int fresh, const std::filesystem::path& old) {
  struct stat wanted{};
  if (stat(old.c_str(), &wanted) != 0) {
    check_call(errno == ENOENT);
    return true;
  }
  struct stat own{};
  check_call(fstat(fresh, &own) == 0);
  const bool has_owner = own.st_uid == wanted.st_uid && own.st_gid == wanted.st_gid;
  const mode_t mode = wanted.st_mode & ACCESSPERMS;
  return wanted.st_nlink <= 1 && (has_owner || fchown(fresh, wanted.st_uid, wanted.st_gid) == 0) &&
         copy_attributes(old.c_str(), fresh) &&
         (fchmod(fresh, mode) == 0 || (own.st_mode & ACCESSPERMS) == mode);
}

void overwrite(const std::filesystem::path& old, int fresh) {
  const OpenFile target(open(old.c_str(), O_RDWR | O_CLOEXEC));
  int created = -1;
  const std::filesystem::path backup_name =
      create_beside(old, "fibril", "old", [&](const char* name) {
        created = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        return created >= 0;
      });
  const OpenFile backup(created);
  bool is_touched = false;
  try {
    copy_contents(target.get(), backup.get());
    sync_folder_of(old);
    is_touched = true;
    copy_contents(fresh, target.get());
  } catch (const std::system_error& error) {
    try {
      if (is_touched) {
        copy_contents(backup.get(), target.get());
      }
    } catch (const std::system_error&) {
      throw std::system_error(error.code(), "its old contents are in " + backup_name.string());
    }
    unlink(backup_name.c_str());
    throw;
  }
  unlink(backup_name.c_str());
}

}  // namespace fibril::io
