// Why a launch takes as long as it does. A cause costs what a replay saves once the logs are rid of it.
#pragma once

#include "timing/replay.h"

namespace jumar {

void write_causes(const Plan& plan, const Logs& logs, const Schedule& schedule, Writer writer);

}  // namespace jumar
