#include <fibril/fibril.hpp>
#include <iostream>

int main() {
  using fibril::Tensor;
  const Tensor matrix = Tensor::dense<double>({2, 2}, {1, 0, 2, 3}).as_format("csr");
  const Tensor vector = Tensor::dense<double>({2}, {10, 100});
  const Tensor total = fibril::compute("t = A(i,j) * x(j)", {{"A", matrix}, {"x", vector}});
  std::cout << total.item().to_string() << '\n';
  try {
    fibril::read("absent.mtx");
  } catch (const fibril::Error& error) {
    std::cout << error.what() << '\n';
  }
}
