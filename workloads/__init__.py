"""Whole training programs that use only Headrace's public interface; see docs/workloads.md."""
