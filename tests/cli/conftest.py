import pytest


@pytest.fixture
def preloaded():
    """These tests compare warm starts with cold ones, so the command starts as for users."""
    return False
