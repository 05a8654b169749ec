// A bitstream's way to and from a file.

#include "base/fail.hpp"
#include "fibril/report.hpp"
#include "io/streams/input.hpp"
#include "io/streams/output.hpp"

namespace fibril {

void save_bitstream(const std::filesystem::path& path, const Simulation& simulation) {
  if (!simulation.chip) {
    fail(ErrorKind::Value, "only a simulation with target 'onyx' has a bitstream");
  }
  io::Output output(path, /*may_compress=*/path.extension() == ".gz");
  output.write(simulation.chip->bitstream);
  output.commit();
}

std::string load_bitstream(const std::filesystem::path& path) {
  return std::string(io::load(path).bytes());
}

}  // namespace fibril
