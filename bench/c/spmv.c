// A plain CSR product. It is here to time the C compiler, so it includes no header.
void spmv(int rows, const int* positions, const int* columns, const double* values, const double* x,
          double* y) {
  for (int row = 0; row < rows; ++row) {
    double sum = 0;
    for (int p = positions[row]; p < positions[row + 1]; ++p) {
      sum += values[p] * x[columns[p]];
    }
    y[row] = sum;
  }
}
