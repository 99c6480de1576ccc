"""What a reader does with the page, and what they then see."""

import json

PHONE, SMALL_PHONE, LAPTOP = (
    {"width": 390, "height": 664},
    {"width": 320, "height": 568},
    {"width": 1280, "height": 800},
)
# Of an element, whether its top lies between the header and the screen's end, with room for a line.
_IN_VIEW = """(element) => {
  const { top, height } = element.getBoundingClientRect();
  return height > 0 && top >= document.querySelector('header').getBoundingClientRect().bottom && top < innerHeight - 20;
}"""


def search(browser, text):
    browser.act("#search", "blur()")
    browser.press("/")
    browser.type(text)


def in_view(browser, selector):
    return browser.evaluate(f"({_IN_VIEW})(document.querySelector({json.dumps(selector)}))")


def is_focus_in_view(browser):
    return browser.evaluate(f"({_IN_VIEW})(document.activeElement)")


def sections(browser):
    return browser.evaluate("[...document.querySelectorAll('section:not([hidden])')].map((each) => each.id)")


def names(browser, section):
    return browser.texts(f"#{section}:not([hidden]) :is(.subject, .board h3) .name")


def cells(browser, section, *labels):
    found = (browser.texts(f'#{section} td[data-label="{label}"]') for label in labels)
    return list(zip(*found, strict=True))


def sort(browser, section, label):
    browser.act(f"#{section} th button", text=label)


def answers(browser):
    return dict(zip(browser.texts(".answer b"), browser.texts(".answer small"), strict=True))
