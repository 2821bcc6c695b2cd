"""A collection, as its user calls it."""

from tests.support.processes import ended


def checked(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if "json" in response.headers.get("Content-Type", "") and response.content else response


class Collection:
    def __init__(self, client, name="Recipes"):
        self.client = client
        self.id = checked(client.post("/v1/collections", json={"name": name}), 201)["id"]
        self.path = f"/v1/collections/{self.id}"

    def get(self, rest="", status=200, **params):
        return checked(self.client.get(self.path + rest, params=params), status)

    def post(self, rest, status, **body):
        return checked(self.client.post(self.path + rest, json=body), status)

    def delete(self, rest="", status=204):
        return checked(self.client.delete(self.path + rest), status)

    def add(self, scans, layouts=None, stages="htr", **fields):
        """Takes files by name. Gives the ids of all the collection's pages, by name."""
        files = [("image", each) for each in scans.items()] + [("layout", each) for each in (layouts or {}).items()]
        job = checked(self.client.post(f"{self.path}/pages", files=files, data={"stages": stages, **fields}), 202)
        assert ended(self.client, job["id"])["errors"] == []
        return {page["name"]: page["id"] for page in self.get("/pages")["pages"]}

    def page(self, page_id):
        return self.get(f"/pages/{page_id}")["pages"][0]

    def hits(self, q=None, **params):
        return self.get("/search", **({"q": q} if q else {}), **params)["hits"]

    def sure_hits(self, q, **params):
        return [hit for hit in self.hits(q, **params) if hit["score"] > 0.3]

    def label(self, status=201, **body):
        return self.post("/labels", status, **body).get("labels")

    def correct(self, page_id, line_id, text, status=201, **more):
        return self.label(status, lines=[{"page_id": page_id, "line_id": line_id, "text": text, **more}])


def lines_in(page):
    return [line for region in page["regions"] for line in region["lines"]]


def box_around(word):
    xs, ys = ([point[axis] for point in word["polygon"]] for axis in "xy")
    return {"x": min(xs), "y": min(ys), "width": max(xs) - min(xs), "height": max(ys) - min(ys)}


def word_in(page, text):
    return next(word for line in lines_in(page) for word in line["words"] if word["text"] == text)


def is_on(box, other):
    """Whether the middle of one box lies in the other."""
    return all(
        0 <= box[at] + box[size] / 2 - other[at] <= other[size] for at, size in (("x", "width"), ("y", "height"))
    )
