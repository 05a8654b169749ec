#pragma once

#include "fibril/blocks.hpp"
#include "lang/glossary.hpp"

namespace fibril {

struct BlockStage::Formula {
  lang::Equation equation;  ///< checked. Each read is a tensor of its own, numbered as in `reads`.
  std::vector<lang::Expr> reads;
  std::vector<int> axes;  ///< the index along each axis of a position
};

namespace lang {

/// The statements, each after those of its parts that need all the blocks of a cut index. `grids`
/// has the inputs that are cut.
std::vector<BlockStage> split_in_stages(const Program& program, const Checked& checked,
                                        std::map<std::string, Grid> grids);

}  // namespace lang
}  // namespace fibril
