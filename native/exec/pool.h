// What outlives a launch: host threads, and blocks with their memories. A forked child starts afresh.
#pragma once

#include <functional>
#include <memory>

namespace jumar {

class Block;

// Runs `work` on this thread, and on up to `helpers` others that get to it before this one is done.
void run_together(int64_t helpers, const std::function<void()>& work);

std::unique_ptr<Block> borrow_block();
void return_block(std::unique_ptr<Block> block);

}  // namespace jumar
