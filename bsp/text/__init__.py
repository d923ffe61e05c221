"""Compiled helpers for bytes, which know no format."""
