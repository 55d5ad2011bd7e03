"""Fills in a page's form as a browser would, from the HTML alone."""

from html.parser import HTMLParser


class Forms(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.forms, self._fields, self._select, self._textarea = [], {}, None, None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        if tag == "form":
            self._fields = {}
            self.forms.append((given.get("action"), self._fields))
        elif tag == "input" and name:
            is_box = given.get("type") == "checkbox"
            self._fields[name] = ("on" if "checked" in given else None) if is_box else given.get("value", "")
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and ("selected" in given or self._select not in self._fields):
            self._fields[self._select] = given["value"]
        elif tag == "textarea":
            self._textarea, self._fields[name] = name, ""

    def handle_data(self, data):
        if self._textarea:
            self._fields[self._textarea] += data.replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._select = self._textarea = None


class Opened:
    """The form that posts to the page itself, or the one whose action ends in `action`."""

    def __init__(self, client, url, action=None):
        self.client, self.page = client, client.get(url)
        assert self.page.status_code == 200
        target, self.fields = next(
            (target, fields)
            for target, fields in Forms(self.page.text).forms
            if "csrfmiddlewaretoken" in fields and ((target or "").endswith(action) if action else not target)
        )
        self.url = target or url

    def send(self, **changes):
        """None unticks a box. The answer is the page that the browser ends up on."""
        data = {name: value for name, value in (self.fields | changes).items() if value is not None}
        answer = self.client.post(self.url, data, headers={"Referer": self.page.request["PATH_INFO"]})
        return self.client.get(answer["Location"]) if answer.status_code == 302 else answer
