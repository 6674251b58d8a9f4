"""Compiled inner loops on plain arrays: SIMD values, kernel tiles."""
