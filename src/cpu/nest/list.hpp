// A scatter whose terms come in no order: they are listed with their coordinates, and then sorted.

#pragma once

#include "cpu/nest/emitter.hpp"
#include "cpu/nest/nest_runner.hpp"

namespace fibril::cpu {

void emit_list(Emitter& emitter, Scope& start, Pass pass);

Tensor assemble_list(const NestRunner& runner, const Call& call, Launch& launch);

}  // namespace fibril::cpu
