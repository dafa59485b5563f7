"""All the inputs of one map, read and checked before any work is done."""
