import pytest

from alsobuy import AlsobuyError, Settings


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    path = tmp_path / "alsobuy.toml"
    path.write_text("size = 10\nwindow = 2\nmin-count = 4\n", encoding="utf-8-sig")
    monkeypatch.setenv("ALSOBUY_SIZE", "11")
    monkeypatch.setenv("ALSOBUY_WINDOW", "3")
    monkeypatch.setenv("ALSOBUY_IGNORE_ITEMS", "POST,DOT")
    settings = Settings.load(path, size="12")
    assert (settings.size, settings.window, settings.min_count) == (12, 3, 4)
    assert settings.ignore_items == ("POST", "DOT")


def test_a_recipe_brings_its_defaults_and_a_given_value_wins():
    settings = Settings.of(size=50).but(recipe="paper-word2vec")
    assert (settings.size, settings.negative, settings.sample) == (50, 25, 1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("windw = 3", "unknown setting windw in .*did you mean window"),
        ("size = 0", "setting size in .*>= 2"),
        ("update_interval = nan", "setting update_interval"),
        ('recipe = "best"', "use one of .*paper-word2vec"),
        ("size = ", "cannot read .* TOML"),
    ],
)
def test_a_bad_file_is_refused_with_the_setting_and_the_cause(tmp_path, text, message):
    (tmp_path / "alsobuy.toml").write_text(text)
    with pytest.raises(AlsobuyError, match=message):
        Settings.load(tmp_path / "alsobuy.toml")
