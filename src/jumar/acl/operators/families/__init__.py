"""The built-in operators, a module for each family. A new module here is found by itself."""
