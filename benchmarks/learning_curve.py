"""CER against lines corrected, as a collection is corrected page by page in the suggested order and fine-tuned."""

import time
from pathlib import Path

from benchmarks.served import Collection, parser_for, serving
from oakgall.formats.pagexml import write_page_xml
from oakgall.page import lines_of
from oakgall.scoring import error_rates
from oakgall.training.corpus import find_samples


def fine_tune(collection: Collection, minutes: float) -> str:
    model = collection.post("/models", minutes=minutes)
    while model["status"] in ("queued", "training") or collection.get("")["pages_to_read_again"]:
        time.sleep(2)
        model = collection.get(f"/models/{model['id']}")
    return f"{model['status']} {model['trial'] or model['error']}"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--root", type=Path, help="Where the paths start, if the pages are listed in a CSV.")
    parser.add_argument("--manuscript", help="Only this one of a CSV.")
    parser.add_argument("--steps", type=int, nargs="+", default=[30, 60, 120], help="Lines after which to fine-tune.")
    parser.add_argument("--minutes", type=float, default=3)
    arguments = parser.parse_args()
    samples = [
        each
        for each in find_samples(arguments.pages, arguments.root)
        if arguments.manuscript in (None, each.manuscript)
    ]
    truths, layouts = {}, []
    for sample in samples:
        page = sample.load()[1]
        truths[sample.image.name] = {line.id: line.text for line in lines_of(page) if line.text}
        for line in lines_of(page):
            line.text = ""
        layouts.append((f"{sample.image.stem}.xml", write_page_xml(page)))
    with serving() as client:
        collection, readings = Collection(client), []
        collection.add([sample.image for sample in samples], layouts)
        open_pages = set(truths)
        for step in (0, *arguments.steps):
            began, outcome = time.monotonic(), ""
            while (count := collection.get("")["corrected_lines"]) < step:
                suggested = collection.get("/suggestions", limit=200)["pages"]
                page = next(each for each in suggested if each["page_name"] in open_pages)
                open_pages.remove(page["page_name"])
                own = truths[page["page_name"]].items()
                collection.post(
                    "/labels", lines=[{"page_id": page["page_id"], "line_id": id_, "text": text} for id_, text in own]
                )
            if step:
                outcome = f"{fine_tune(collection, arguments.minutes)} after {time.monotonic() - began:.0f} s"
            read = {
                (page["name"], line["id"]): line["text"]
                for page in collection.get("/export", format="json")["pages"]
                for region in page["regions"]
                for line in region["lines"]
            }
            readings.append((count, read, outcome))
    for count, read, outcome in readings:
        left, whole = (
            error_rates([(text, read[name, id_]) for name in names for id_, text in truths[name].items()])
            for names in (open_pages, truths)
        )
        print(f"{count} lines corrected: CER {left['cer']:.1f} on the {left['lines']} lines that never were,", end=" ")
        print(f"{whole['cer']:.1f} on all {whole['lines']}; {outcome}")


if __name__ == "__main__":
    main()
