#include "scan/strided.hpp"

#include <algorithm>
#include <numeric>

namespace fibril::scan {
namespace {

Number reversed(const Number& number) {
  std::vector<int> picks(number.lanes());
  std::iota(picks.rbegin(), picks.rend(), 0);
  return map_parts(number, [&](const Value& part) { return shuffle(part, part, picks); });
}

Value address_of(const Run& run, const Value& items) {
  return offset(run.first, items, size_of(run.dtype));
}

bool goes_backward(const Run& run, const Site& site) {
  return run.spacing == Spacing::Backward && site.count == site.lanes;
}

}  // namespace

Number read_run(const Run& run, const Site& site) {
  if (run.spacing == Spacing::Repeated || site.lanes == 1) {
    return broadcast(ir::load_number(run.first, run.dtype, 1, true, false), site.lanes);
  }
  if (run.spacing == Spacing::Forward) {
    return ir::load_number(run.first, run.dtype, site.lanes, site.mask, false);
  }
  if (goes_backward(run, site)) {
    return reversed(
        ir::load_number(address_of(run, 1 - site.lanes), run.dtype, site.lanes, true, false));
  }
  std::vector<Number> lanes;
  lanes.reserve(site.lanes);
  for (int lane = 0; lane < site.lanes; ++lane) {
    lanes.push_back(ir::load_number(address_of(run, run.stride * std::min(lane, site.count - 1)),
                                    run.dtype, 1, true, false));
  }
  return compose(lanes);
}

void write_run(const Run& run, const Site& site, const Number& number) {
  if (run.spacing == Spacing::Forward || site.lanes == 1) {
    store_number(run.first, number, site.mask);
  } else if (goes_backward(run, site)) {
    store_number(address_of(run, 1 - site.lanes), reversed(number));
  } else {
    for (int lane = 0; lane < site.count; ++lane) {
      store_number(address_of(run, run.stride * lane), extract(number, lane));
    }
  }
}

}  // namespace fibril::scan
