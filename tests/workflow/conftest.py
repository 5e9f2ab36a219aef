import pytest
from workflow.project import Project


@pytest.fixture
def project(tmp_path):
    """An empty study folder. Its name has a space, as users' folders do."""
    return Project(tmp_path / "my studies")


@pytest.fixture
def here(project, monkeypatch):
    """The same, as the working directory."""
    monkeypatch.chdir(project.folder)
    return project
