"""The emitters: LLVM IR, and the languages of the C family."""
