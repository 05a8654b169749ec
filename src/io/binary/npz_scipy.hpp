// The arrays that scipy.sparse.save_npz writes and load_npz reads.

#pragma once

#include <map>
#include <string>

#include "fibril/io.hpp"
#include "io/binary/npz_arrays.hpp"

namespace fibril::io {

/// Also true of a COO array of the `sparse` package, whose layout is nearly the same.
bool is_scipy(const NpzReader& file);

Tensor read_scipy(const NpzReader& file, const ReadOptions& options);

/// Adds what SciPy needs to load `tensor`, if SciPy can hold it. The arrays that both would
/// store are left to the caller: the result gives SciPy's name for each, by our own name for it.
std::map<std::string, std::string> add_scipy_view(NpzWriter& file, const Tensor& tensor);

}  // namespace fibril::io
