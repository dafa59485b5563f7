"""Date every building of a register, from its known years, its shapes and the imagery."""
