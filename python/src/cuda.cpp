// The CUDA functions, on DLPack capsules. `fibril.cuda` gets those from the arrays.

#include "fibril/cuda.hpp"

#include <bit>

#include "dlpack.hpp"

namespace fibril::python {
namespace {

enum class Use : std::uint8_t { Read, Write };

cuda::Array array_in(nb::handle capsule, const std::string& name, Use use) {
  const Capsule opened = open_capsule(capsule, name);
  if (use == Use::Write && opened.is_read_only) {
    throw Error(ErrorKind::Value, name + " is read-only");
  }
  // A copy would lose a result, or be freed while a stream still reads it.
  if (opened.is_copied) {
    throw Error(ErrorKind::Value, name + " gave a copy of its memory, though asked not to");
  }
  const nb::dlpack::dltensor& tensor = *opened.tensor;
  if (tensor.device.device_type != nb::device::cuda::value &&
      tensor.device.device_type != nb::device::cuda_managed::value) {
    throw Error(ErrorKind::Value, name + " is not on a CUDA device");
  }
  cuda::Array array{.dtype = dtype_from(tensor.dtype, name),
                    .shape = {tensor.shape, tensor.shape + tensor.ndim},
                    .device = tensor.device.device_id};
  if (tensor.data != nullptr) {
    array.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  }
  if (tensor.strides != nullptr) {
    array.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  }
  return array;
}

/// DLPack's numbers for the two default streams are also CUDA's handles for them.
cuda::Stream stream_of(std::uintptr_t number) {
  return std::bit_cast<cuda::Stream>(number);
}

void cumsum(nb::handle x, nb::handle out, std::uintptr_t stream, bool wait) {
  const cuda::Array from = array_in(x, "cuda.cumsum: x", Use::Read);
  const cuda::Array to = array_in(out, "cuda.cumsum: out", Use::Write);
  const nb::gil_scoped_release released;
  cuda::cumsum(from, to, stream_of(stream));
  if (wait) {
    cuda::synchronize(to.device, stream_of(stream));
  }
}

void brgemm_on_device(double alpha, double beta, nb::handle as, nb::handle bs, nb::handle c,
                      std::uintptr_t stream, bool wait) {
  const cuda::Array left = array_in(as, "cuda.brgemm: As", Use::Read);
  const cuda::Array right = array_in(bs, "cuda.brgemm: Bs", Use::Read);
  const cuda::Array result = array_in(c, "cuda.brgemm: C", Use::Write);
  const nb::gil_scoped_release released;
  cuda::brgemm(left, right, result, static_cast<float>(alpha), static_cast<float>(beta),
               stream_of(stream));
  if (wait) {
    cuda::synchronize(result.device, stream_of(stream));
  }
}

}  // namespace

void bind_cuda(nb::module_& module) {
  module.def("cuda_is_built", &cuda::is_built);
  module.def("cuda_device_count", &cuda::device_count);
  module.def("cuda_cumsum", &cumsum);
  module.def("cuda_brgemm", &brgemm_on_device);
}

}  // namespace fibril::python
