"""`--why`, and `--watch` of a tile: they read a record of what the generated code did.

No op says what its elements depend on. `recorder` adds to each function's LLVM text a log of the blocks that
it enters, the addresses that it uses and the way each choice falls. `flow` then follows single bits backwards
through that text, and `steps` tells them in the user's terms, which `notes` has put into the text.
"""
