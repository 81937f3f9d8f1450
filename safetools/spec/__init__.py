"""What a tool is: `Tool`, how one is made from type hints, and the limits of an isolated one."""
