#include "cpu/product/winograd_kernel.hpp"

#include <cmath>

#include "base/arithmetic.hpp"
#include "brgemm/tile.hpp"
#include "cpu/nest/expression.hpp"
#include "ir/record.hpp"
#include "plan/winograd.hpp"

namespace fibril::cpu {
namespace {

using Task = WinogradTask;
using Values = std::vector<Value>;

/// The even and the odd columns are summed apart, since rows come in pairs that share those sums.
Value weighted_sum(const std::vector<double>& weights, const Values& values) {
  std::optional<Value> total;
  for (const std::size_t parity : {0, 1}) {
    std::optional<Value> part;
    double scale = 0;
    for (std::size_t column = weights.size() - 1 - parity; column < weights.size(); column -= 2) {
      if (weights[column] != 0 && part) {
        part = multiply_add(values[column], Value(Scalar(weights[column] / scale)), *part);
      } else if (weights[column] != 0) {
        part = values[column];
        scale = weights[column];
      }
    }
    if (part) {
      const Value factor{Scalar(scale)};
      total = total ? multiply_add(*part, factor, *total) : *part * factor;
    }
  }
  return total.value();
}

/// Applies `matrix` along both axes of a square, whose items are numbered row by row.
void transform(const Matrix& matrix, FunctionRef<Value(int)> read,
               FunctionRef<void(int, const Value&)> write) {
  const auto rows = static_cast<int>(matrix.size());
  const auto columns = static_cast<int>(matrix[0].size());
  std::vector<Values> half(rows);
  for (int across = 0; across < columns; ++across) {
    Values column;
    for (int down = 0; down < columns; ++down) {
      column.push_back(read(down * columns + across));
    }
    for (int row = 0; row < rows; ++row) {
      half[row].push_back(weighted_sum(matrix[row], column));
    }
  }
  for (int item = 0; item < rows * rows; ++item) {
    write(item, weighted_sum(matrix[item % rows], half[item / rows]));
  }
}

Value item(const Value& floats, const Value& index) {
  return offset(floats, index, sizeof(float));
}

/// As integers, magnitudes keep their order, and NaN is the largest.
void raise(const ir::Variable& peak, const Value& floats) {
  peak.set(max(peak.get(), bitcast(floats, peak.type()) & INT32_MAX));
}

class WinogradEmitter {
 public:
  WinogradEmitter(Emitter& emitter, const WinogradForm& form)
      : emitter_(emitter),
        builder_(emitter.builder),
        indices_(emitter.nest.product->winograd.value()),
        form_(form),
        matrices_(form.side),
        lanes_(form.method.lanes()),
        vector_{DType::Float32, lanes_},
        task_(builder_.parameter(1)),
        images_(task_[&Task::scratch]),
        sums_(item(images_, form.points() * form.pitch(form.padded_inputs()))),
        pixels_(item(sums_, form.points() * form.pitch(form.width))),
        energy_(builder_.variable(Value(Scalar(std::int32_t{0}), lanes_))),
        largest_(builder_.variable(Value(Scalar(std::int32_t{0}), lanes_))) {}

  void run() {
    const Value tall = task_[&Task::tall_row_panels];
    const Value tiles = tall * form_.height + task_[&Task::short_row_panels] * (form_.height - 1);
    builder_.for_range(0, tiles, 1, [&](const Value& tile) { transform_image(tile); }, "tiles");
    builder_.for_range(
        task_[&Task::first_panel], task_[&Task::end_panel], 1,
        [&](const Value& panel) {
          builder_.for_range(
              0, form_.points(), 1, [&](const Value& point) { multiply(panel, point); }, "points");
          builder_.for_range(0, tiles, 1, [&](const Value& tile) { finish(panel, tile); }, "tiles");
        },
        "panels");
    store(task_[&Task::peaks], energy_.get());
    store(item(task_[&Task::peaks], lanes_), largest_.get());
  }

 private:
  struct Corner {
    Value image;
    std::array<Value, 2> pixel;
  };

  [[nodiscard]] Value of_slide(int axis, std::int64_t Task::Slide::* field) const {
    return ir::Record<Task::Slide>(task_[&Task::slides], axis)[field];
  }

  [[nodiscard]] Corner corner_of(const Value& tile) const {
    Corner corner{task_[&Task::first_tile] + tile};
    for (const int axis : {1, 0}) {
      const Value count = (of_slide(axis, &Task::Slide::extent) + (form_.side - 1)) / form_.side;
      corner.pixel[axis] = corner.image % count * form_.side;
      corner.image = corner.image / count;
    }
    return corner;
  }

  [[nodiscard]] Value lanes_below(std::int64_t extent, const Value& first) const {
    return extent % lanes_ == 0
               ? true
               : brgemm::first_lanes(builder_, min(extent - first, lanes_), lanes_);
  }

  void transform_image(const Value& tile) {
    const Corner corner = corner_of(tile);
    const int span = form_.side + plan::kTaps - 1;
    Values pixels;
    for (int point = 0; point < form_.points(); ++point) {
      Value place = corner.image * task_[&Task::image_stride];
      Value is_inside = true;
      for (const int axis : {0, 1}) {
        const Value at = corner.pixel[axis] +
                         (indices_.slides[axis].start + (axis == 0 ? point / span : point % span));
        is_inside = is_inside & (at >= 0) & (at < of_slide(axis, &Task::Slide::size));
        place = place + at * of_slide(axis, &Task::Slide::stride);
      }
      pixels.push_back(select(is_inside, item(task_[&Task::image], place), task_[&Task::zeros]));
    }
    const ir::Variable energy = builder_.variable(Value(Scalar(0.0F), lanes_));
    const Value row = item(images_, tile * form_.padded_inputs());
    const auto transform_vector = [&](const Value& input) {
      const Value mask = lanes_below(form_.inputs, input);
      Values squares(2, Value(Scalar(0.0F), lanes_));
      const auto read = [&](int point) {
        const Value value = load_input(item(pixels[point], input), vector_, mask);
        Value& own = squares[point / span % 2];
        own = multiply_add(value, value, own);
        return value;
      };
      transform(matrices_.image, read, [&](int point, const Value& value) {
        store(item(item(row, input), point * form_.pitch(form_.padded_inputs())), value);
      });
      energy.add((squares[0] + squares[1]) * load_input(item(task_[&Task::gains], input), vector_));
    };
    builder_.for_range(0, form_.inputs, lanes_, transform_vector, "inputs");
    raise(energy_, energy.get());
  }

  void multiply(const Value& panel, const Value& point) {
    const std::int64_t block = form_.inputs * form_.width;
    const Value filter = item(task_[&Task::filter], (panel * form_.points() + point) * block);
    // The row panels share the fetching of the next point's filter.
    const auto ahead = static_cast<int>(
        round_up(ceil_divide(form_.width * sizeof(float), std::max(form_.row_panels, 2)),
                 brgemm::kBytesAheadPerStep));
    const Value tall = task_[&Task::tall_row_panels];
    const auto multiply_rows = [&](const Value& row_panel, int height) {
      const Value first = row_panel * form_.height - max(row_panel - tall, 0);
      const brgemm::Tile tile{height, form_.width, lanes_};
      const brgemm::Sums sums(builder_, form_.method, tile);
      const Value rows =
          item(images_, point * form_.pitch(form_.padded_inputs()) + first * form_.padded_inputs());
      brgemm::Pair pair{{},
                        brgemm::Block::packed(form_.method, filter, form_.width, lanes_),
                        offset(item(filter, block), row_panel, ahead * form_.inputs),
                        ahead};
      for (int row = 0; row < height; ++row) {
        pair.a.lines.push_back(item(rows, row * form_.padded_inputs()));
      }
      sums.add_batch(0, 1, form_.inputs, [&](const Value& /*number*/) { return pair; });
      const Value place = item(sums_, point * form_.pitch(form_.width) + first * form_.width);
      for (int sum = 0; sum < height * tile.vectors(); ++sum) {
        store(item(place, sum * lanes_), sums.at(sum / tile.vectors(), sum % tile.vectors()).get());
      }
    };
    builder_.for_range(
        0, tall, 1, [&](const Value& own) { multiply_rows(own, form_.height); }, "row panels");
    if (form_.has_short) {
      builder_.for_range(
          tall, tall + task_[&Task::short_row_panels], 1,
          [&](const Value& own) { multiply_rows(own, form_.height - 1); }, "row panels");
    }
  }

  void finish(const Value& panel, const Value& tile) {
    const Value columns = min(form_.outputs - panel * form_.width, form_.width);
    const auto transform_vector = [&](const Value& column) {
      const Value first = item(sums_, tile * form_.width + column);
      transform(
          matrices_.result,
          [&](int point) { return load(item(first, point * form_.pitch(form_.width)), vector_); },
          [&](int pixel, const Value& sum) {
            store(item(item(pixels_, column), pixel * form_.width), sum);
          });
    };
    builder_.for_range(0, columns, lanes_, transform_vector, "outputs");

    const Corner corner = corner_of(tile);
    const auto for_pixels = [&](int axis, FunctionRef<void(Value)> body) {
      builder_.for_range(0,
                         min(of_slide(axis, &Task::Slide::extent) - corner.pixel[axis], form_.side),
                         1, body, "pixels");
    };
    for_pixels(0, [&](const Value& down) {
      for_pixels(1, [&](const Value& across) {
        const Corner pixel{corner.image, {corner.pixel[0] + down, corner.pixel[1] + across}};
        const Value sums = item(pixels_, (down * form_.side + across) * form_.width);
        builder_.for_range(
            0, columns, lanes_,
            [&](const Value& column) {
              store_values(pixel, panel * form_.width + column, load(item(sums, column), vector_));
            },
            "outputs");
      });
    });
  }

  void store_values(const Corner& pixel, const Value& output, const Value& sums) {
    const plan::Nest& nest = emitter_.nest;
    raise(largest_, sums);
    Scope scope{.cursors = std::vector<CursorState>(nest.cursors.size())};
    Value position = pixel.image * task_[&Task::result_image_stride];
    for (const int axis : {0, 1}) {
      scope.bind(indices_.slides[axis].pixel, pixel.pixel[axis]);
      position = position + pixel.pixel[axis] * of_slide(axis, &Task::Slide::result_stride);
    }
    if (indices_.image >= 0) {
      scope.bind(indices_.image, pixel.image);
    }
    scope.bind(indices_.output, output);
    const Value count = min(form_.outputs - output, lanes_);
    scope.lanes = Lanes{.width = lanes_,
                        .varying = lang::IndexSet(std::array{indices_.output}),
                        .ramp = indices_.output,
                        .tail = lanes_below(form_.outputs, output),
                        .tail_count = count};
    scope.known[nest.product->sum.get()] = {{{DType::Float32, sums}}};
    const Number values = broadcast(evaluate(emitter_, nest.body, scope).parts[0], lanes_);
    const auto address = [&](const Value& step) {
      return offset(task_[&Task::result], position + step, size_of(nest.body->dtype));
    };
    if (!form_.scatters) {
      store_number(address(output), values, scope.lanes->tail);
    }
    for (int lane = 0; form_.scatters && lane < lanes_; ++lane) {
      builder_.when(form_.outputs % lanes_ == 0 ? true : count > lane, [&] {
        store_number(address((output + lane) * task_[&Task::output_stride]), extract(values, lane));
      });
    }
  }

  Emitter& emitter_;
  ir::Builder& builder_;
  const plan::Convolution& indices_;
  const WinogradForm& form_;
  WinogradMatrices matrices_;
  int lanes_;
  ir::Type vector_;
  ir::Record<Task> task_;
  // Scratch memory.
  Value images_;  // by point, tile and input
  Value sums_;    // by point, tile and output of one panel
  Value pixels_;  // of one tile, by pixel and output
  ir::Variable energy_;
  ir::Variable largest_;
};

}  // namespace

/// Polynomials are multiplied at some points and at infinity. These points round less than whole
/// numbers do.
WinogradMatrices::WinogradMatrices(int side) : result(side) {
  const std::vector<double> points =
      side == 2 ? std::vector<double>{0, 1, -1} : std::vector{0.0, 0.625, -0.625, 1.5, -1.5};
  for (std::size_t own = 0; own <= points.size(); ++own) {
    const bool is_infinite = own == points.size();
    const auto power = [&](int exponent, int highest) {
      return is_infinite ? (exponent == highest ? 1.0 : 0.0) : std::pow(points[own], exponent);
    };
    // The polynomial whose roots are the other points, and its value at this one.
    std::vector<double>& others = image.emplace_back(points.size() + 1);
    others[0] = 1;
    double value = 1;
    for (std::size_t other = 0; other < points.size(); ++other) {
      for (std::size_t term = others.size(); other != own && term-- > 0;) {
        others[term] = (term > 0 ? others[term - 1] : 0) - points[other] * others[term];
      }
      value *= other == own || is_infinite ? 1 : points[own] - points[other];
    }
    filter.push_back({power(0, 2) / value, power(1, 2) / value, power(2, 2) / value});
    for (int pixel = 0; pixel < side; ++pixel) {
      result[pixel].push_back(power(pixel, side - 1));
    }
  }
}

std::int64_t WinogradForm::padded_inputs() const {
  return round_up(inputs, method.lanes());
}

std::int64_t WinogradForm::scratch_items() const {
  return points() * (pitch(padded_inputs()) + pitch(width) + width);
}

Kernel lower_winograd(const plan::Plan& plan, const plan::Nest& nest, const WinogradForm& form) {
  const Schedule none;
  Emitter emitter(plan, nest, none);
  WinogradEmitter(emitter, form).run();
  return emitter.finish();
}

}  // namespace fibril::cpu
