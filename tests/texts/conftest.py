import pytest
from tiny_texts import tiny_sentence_encoder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny_sentence_encoder(tmp_path_factory.mktemp("encoder"))
