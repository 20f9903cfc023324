import pytest

from tests.browser.lab import Notebook, chromium, jupyter_server, offline_page


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    """The address and the folder of the one server that has both JupyterLab and Notebook 7."""
    folder = tmp_path_factory.mktemp("lab")
    with jupyter_server(folder) as address:
        yield address, folder


@pytest.fixture(scope="session")
def shared_notebook(browser, lab_server):
    notebook = Notebook(offline_page(browser), *lab_server)
    notebook.run("import numpy as np\nimport graphwidget as gw")
    yield notebook
    notebook.page.context.close()


@pytest.fixture
def lab(shared_notebook):
    """A notebook in JupyterLab, with `gw` and `np` imported. Any error in the page's console fails the test."""
    shared_notebook.errors.clear()
    yield shared_notebook
    assert shared_notebook.errors == []
