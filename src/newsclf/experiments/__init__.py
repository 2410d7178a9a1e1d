"""Many fits that answer one question: which model, which settings, and which rows look wrong."""
