"""Statements with source positions, and the records that generated code and the machine exchange."""
