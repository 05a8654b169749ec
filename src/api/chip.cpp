#include "fibril/chip.hpp"

#include "io/streams/input.hpp"
#include "onyx/chip/chip_file.hpp"
#include "onyx/chip/costs.hpp"

namespace fibril {

Chip::Chip() : Chip(std::make_shared<const onyx::Chip>(onyx::built_in_chip())) {}

Chip::Chip(std::shared_ptr<const onyx::Chip> description) : description_(std::move(description)) {}

Chip Chip::read(const std::filesystem::path& path) {
  if (const onyx::Chip* built_in = onyx::find_built_in_chip(path.string())) {
    return Chip(std::make_shared<const onyx::Chip>(*built_in));
  }
  const io::Input input = io::load(path);
  return parse(input.bytes(), input.name);
}

Chip Chip::parse(std::string_view json, std::string_view name) {
  return Chip(std::make_shared<const onyx::Chip>(onyx::parse_chip(json, name)));
}

Chip Chip::with(std::string_view parameter, std::string_view value) const {
  return with({onyx::Change(parameter, value)});
}

Chip Chip::with(const std::vector<std::pair<std::string, std::string>>& changes) const {
  return Chip(std::make_shared<const onyx::Chip>(onyx::with_changes(*description_, changes)));
}

std::string Chip::to_json() const {
  return onyx::print_chip(*description_);
}

std::vector<Share> Chip::area() const {
  return onyx::area_of(*description_);
}

}  // namespace fibril
