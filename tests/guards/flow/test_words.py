import pytest

from safetools.guards.flow.words import find_urls
from safetools.guards.url import parse_url

A = "https://example.org/a"


@pytest.mark.claim(id="FLOW-2")
@pytest.mark.parametrize(
    ("text", "url"),
    [
        *[
            (template.format(A), A)
            for template in (
                "{}",
                "Summarise {}.",
                "Is {}, or not?",
                "What is at {}?",
                "(see {})",
                "[docs]({}) and more",
                "[{0}]({0})",
                "<{}>",
                "'{}'",
                '"{}"',
                "`{}`",
                "**{}**",
                "{}\r\nnext",
                "{}#part",
                "请总结{}这篇文章",
                "请看：{}。谢谢",
                "（{}）",
                "“{}”",
                "《{}》、",
                "{}\u3000好",
                "{}\xa0ok",
                "对比https://other.example/x和{}的区别",
                "https://other.example/x,{}",
            )
        ],
        ("HTTPS://Example.ORG:443/a", A),
        ("打开https://example.org看看", "https://example.org/"),
        ("try www.example.org/a.", "https://www.example.org/a"),
        ("访问WWW.example.org吧", "https://www.example.org/"),
        ("read https://example.org/C_(language).", "https://example.org/C_(language)"),
        ("(https://example.org/C_(language))", "https://example.org/C_(language)"),
        ("https://example.org/?q[]=1&b=2", "https://example.org/?q[]=1&b=2"),
        ("看 https://example.org/wiki/北京，谢谢", "https://example.org/wiki/北京"),
        ("https://例子.测试/页", "https://例子.测试/页"),
        ("http://[2001:db8::1]:8080/x", "http://[2001:db8::1]:8080/x"),
    ],
)
def test_urls_are_found_in_prose(text, url):
    assert str(parse_url(url)) in find_urls(text)


@pytest.mark.claim(id="FLOW-1")
@pytest.mark.parametrize(
    ("text", "urls"),
    [
        ("read main.py and notes.md", set()),
        ("ftp://example.org/ https:// me@www.example.org https://user:pw@example.org/", set()),
        (f"{A}?next=https://other.example/", {f"{A}?next=https://other.example/"}),
        ("https://shop.com.例子.测试/", {"https://shop.com.xn--fsqu00a.xn--0zwm56d/"}),
        (f"[x]({A})(b)", {A}),
        (f"({A}/X)", {f"{A}/X"}),
        (f"看{A}X,{A}/X", {f"{A}X,", f"{A}X", f"{A}/X"}),
    ],
)
def test_nothing_else_is_found(text, urls):
    assert find_urls(text) == urls


def test_a_long_mixed_run_has_few_readings():
    assert len(find_urls(A + "字a" * 300)) == 9


def test_a_reading_that_is_no_url_does_not_hide_the_others():
    for port in range(8000, 8020):
        assert find_urls(f"https://example.org:{port}!") == {f"https://example.org:{port}/"}
