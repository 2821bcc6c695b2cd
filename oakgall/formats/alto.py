"""ALTO 4.4, in pixels."""

from oakgall import __version__
from oakgall.formats.markup import (
    Element,
    Ids,
    add,
    box_of,
    children_of,
    findings_of,
    inside,
    label_of,
    new_root,
    now,
    outline_of,
    points_text,
    serialise,
    structure_type,
    xml_text,
)
from oakgall.page import kind_of
from oakgall.v1.page_pb2 import Line, Page, Region, Tag, Word

NAMESPACE = "http://www.loc.gov/standards/alto/ns-v4#"

_TAG_ELEMENTS = ("LayoutTag", "StructureTag", "RoleTag", "NamedEntityTag", "OtherTag")
_BLOCKS = {name: name for name in ("TextBlock", "Illustration", "GraphicalElement", "ComposedBlock")}
_BLOCKS["SeparatorRegion"] = "GraphicalElement"


def write_alto(page: Page) -> bytes:
    return serialise(_AltoWriter(page).root)


class _AltoWriter:
    def __init__(self, page: Page) -> None:
        self.page, self.ids, self.children = page, Ids(page), children_of(page)
        self.root = new_root(NAMESPACE, "alto", "http://www.loc.gov/standards/alto/v4/alto-4-4.xsd")
        self.root.set("SCHEMAVERSION", "4.4")
        self._add_description()
        self.tags = add(self.root, "Tags")
        self.tag_ids: dict[tuple[str, str], str] = {}
        for name, value in findings_of(page).items():
            add(self.tags, "OtherTag", ID=self.ids.fresh(name), TYPE=name, LABEL=value)
        if page.regions:
            self.order = add(add(self.root, "ReadingOrder"), "OrderedGroup", ID=self.ids.fresh("order"))
        size = {"WIDTH": page.width, "HEIGHT": page.height}
        element = add(add(self.root, "Layout"), "Page", ID=self.ids.fresh("page"), PHYSICAL_IMG_NR=1, **size)
        space = add(element, "PrintSpace", HPOS=0, VPOS=0, **size)
        for region in self.children[""]:
            self._add_region(space, region)

    def _add_description(self) -> None:
        description = add(self.root, "Description")
        add(description, "MeasurementUnit", "pixel")
        add(add(description, "sourceImageInformation"), "fileName", self.page.name or "image")
        for step in self.page.provenance:
            processing = add(description, "Processing", ID=self.ids.fresh(f"step_{step.stage}"))
            add(processing, "processingDateTime", now())
            add(processing, "processingStepDescription", step.stage)
            options = {"engine": step.engine, "model": step.model, **dict(sorted(step.options.items()))}
            add(processing, "processingStepSettings", "; ".join(f"{key}: {value}" for key, value in options.items()))
            software = add(processing, "processingSoftware")
            add(software, "softwareName", "Oakgall")
            add(software, "softwareVersion", __version__)

    def _add_region(self, parent: Element, region: Region) -> None:
        children = self.children.pop(region.id, []) if region.id else []
        is_picture = kind_of(region.type) in ("illustration", "stamp")
        tag = _BLOCKS.get(region.markup.element, "Illustration" if is_picture else "TextBlock")
        # Only a ComposedBlock can hold blocks, and only a TextBlock lines; with both, the blocks go beside it.
        tag = "TextBlock" if region.lines else "ComposedBlock" if children else tag
        own_type = region.markup.attributes.get("TYPE") if tag in ("Illustration", "ComposedBlock") else None
        is_said = region.type in (own_type, tag, "")
        tags = list(region.markup.tags) or ([] if is_said else [Tag(label=label_of(region))])
        block = self._add_placed(
            parent, tag, region, ID=self.ids.own(region.id), TAGREFS=self._refer(tags), TYPE=own_type
        )
        add(self.order, "ElementRef", ID=self.ids.fresh(f"order_{len(self.order)}"), REF=block.get("ID"))
        for line in region.lines:
            self._add_line(block, line)
        for child in children:
            self._add_region(parent if region.lines else block, child)

    def _add_line(self, block: Element, line: Line) -> None:
        baseline = points_text(inside(line.baseline, self.page), " ") if len(line.baseline) > 1 else None
        tags = list(line.markup.tags) or [Tag(label=label) for label in [structure_type(line.markup)] if label]
        element = self._add_placed(
            block,
            "TextLine",
            line,
            ID=self.ids.own(line.id),
            TAGREFS=self._refer(tags),
            BASELINE=baseline,
        )
        # ALTO has no line without a String.
        for number, word in enumerate(line.words or [Word(text=line.text, polygon=line.polygon)], 1):
            if number > 1:
                add(element, "SP")
            name = self.ids.fresh(f"{line.id}w{number}")
            string = self._add_placed(element, "String", word, ID=name, WC=round(word.confidence, 3) or None)
            string.set("CONTENT", xml_text(word.text))
            for other in word.alternatives:
                add(string, "ALTERNATIVE", other.text)

    def _add_placed(self, parent: Element, tag: str, item: Region | Line | Word, **attributes: object) -> Element:
        outline = outline_of(item, self.page)
        left, top, width, height = box_of(outline)
        element = add(parent, tag, **attributes, HPOS=left, VPOS=top, WIDTH=width, HEIGHT=height)
        add(add(element, "Shape"), "Polygon", POINTS=points_text(outline, " "))
        return element

    def _refer(self, tags: list[Tag]) -> str:
        for tag in tags:
            if (tag.id, tag.label) not in self.tag_ids:
                name = self.tag_ids[tag.id, tag.label] = self.ids.fresh(tag.id or f"type_{tag.label}")
                element = add(self.tags, tag.element if tag.element in _TAG_ELEMENTS else "OtherTag", ID=name)
                element.set("LABEL", xml_text(tag.label))
        return " ".join(self.tag_ids[tag.id, tag.label] for tag in tags)
