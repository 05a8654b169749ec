#pragma once

#include "fibril/common.h"  // FIBRIL_API
