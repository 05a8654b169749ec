#include "io/streams/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>

namespace fibril::io {
namespace {

/// The pages of one file, as the signal handler sees them. `begin` is null unless they are mapped.
struct Slot {
  std::atomic<bool> taken;
  std::atomic<char*> begin;
  std::atomic<char*> end;
  std::atomic<bool> faulted;
};

/// Files that may be mapped at once. Any more are copied.
std::array<Slot, 64> slots;
struct sigaction previous_action;
const auto kPageBytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

bool replace_lost_pages(char* address) {
  for (Slot& slot : slots) {
    char* const begin = slot.begin;
    char* const end = slot.end;
    if (begin != nullptr && address >= begin && address < end && begin == slot.begin) {
      slot.faulted = true;
      char* const page = address - (address - begin) % kPageBytes;
      return mmap(page, end - page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
             MAP_FAILED;
    }
  }
  return false;
}

/// Any other signal goes to the former handler: a fault by happening again on return.
void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  const int saved = errno;
  const bool is_fault = info->si_code > 0;
  if (!is_fault || !replace_lost_pages(static_cast<char*>(info->si_addr))) {
    sigaction(number, &previous_action, nullptr);
    if (!is_fault) {
      raise(number);
    }
  }
  errno = saved;
}

bool install_handler() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  return sigaction(SIGBUS, &action, &previous_action) == 0;
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::map(int descriptor, const struct stat& status) {
  auto file = std::make_shared<MappedFile>();
  file->status_ = status;
  file->descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  return file->map_pages() && file->watch() ? file : nullptr;
}

MappedFile::~MappedFile() {
  if (slot_ >= 0) {
    slots[slot_].begin = nullptr;
    slots[slot_].taken = false;
  }
  if (start_ != nullptr) {
    munmap(start_, whole_pages() + kPageBytes);
  }
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

void MappedFile::release(const char* begin, const char* end) const {
  const std::size_t from = (begin - start_ + kPageBytes - 1) / kPageBytes * kPageBytes;
  const std::size_t to = std::min((end - start_) / kPageBytes * kPageBytes, whole_pages());
  if (from < to) {
    madvise(start_ + from, to - from, MADV_DONTNEED);
  }
}

bool MappedFile::changed() const {
  struct stat now{};
  return slots[slot_].faulted || fstat(descriptor_, &now) != 0 || now.st_size != status_.st_size ||
         now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec;
}

std::size_t MappedFile::whole_pages() const {
  return size() - size() % kPageBytes;
}

bool MappedFile::map_pages() {
  const std::size_t whole = whole_pages();
  void* start = mmap(nullptr, whole + kPageBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return false;
  }
  start_ = static_cast<char*>(start);
  if (mmap(start, whole, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor_, 0) == MAP_FAILED ||
      mprotect(start_ + whole, kPageBytes, PROT_READ | PROT_WRITE) != 0 ||
      pread(descriptor_, start_ + whole, size() - whole, static_cast<off_t>(whole)) !=
          static_cast<ssize_t>(size() - whole)) {
    return false;
  }
  start_[size()] = '\n';
  return true;
}

bool MappedFile::watch() {
  static const bool installed = install_handler();
  for (int at = 0; installed && at < std::ssize(slots); ++at) {
    if (Slot& slot = slots[at]; !slot.taken.exchange(true)) {
      slot.faulted = false;
      slot.end = start_ + whole_pages();
      slot.begin = start_;
      slot_ = at;
      return true;
    }
  }
  return false;
}

}  // namespace fibril::io
