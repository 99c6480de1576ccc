"""Tests against a real Kubernetes API server with RBAC. They need no root."""
