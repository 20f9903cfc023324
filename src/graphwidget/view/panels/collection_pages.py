"""The Collections tab."""

from collections import defaultdict
from typing import Any, TypedDict

from google.protobuf.message import Message

from graphwidget.errors import unknown_name
from graphwidget.model.collections import decode_collection
from graphwidget.model.model import Model
from graphwidget.schema import protos
from graphwidget.view.panels.links import list_limit, named_node
from graphwidget.view.panels.trees import Branch, Trees
from graphwidget.view.protocol import Empty, request
from graphwidget.view.view import View

PAGE_SIZE = 50
_TITLE_FIELDS = ("variable_name", "context_name", "queue_name", "filename", "type_url")


class CollectionRow(TypedDict):
    key: str
    kind: str
    count: int


class CollectionList(TypedDict):
    collections: list[CollectionRow]
    is_meta_graph: bool
    page_size: int


class CollectionQuery(TypedDict):
    key: str
    page: int
    more: int


class CollectionPage(TypedDict):
    items: list[Branch]
    message_types: list[str]
    """Of the items on this page that are messages."""


def _stored_items(stored: protos.CollectionDef) -> tuple[str, Any]:
    kind = stored.WhichOneof("kind")
    return (kind, getattr(stored, kind).value) if kind else ("empty", [])


@request("collections")
def collection_list(view: View, query: Empty) -> CollectionList:
    rows: list[CollectionRow] = []
    for key, stored in sorted(view.model.meta.collection_def.items()):
        kind, items = _stored_items(stored)
        rows.append({"key": key, "kind": kind, "count": len(items)})
    return {"collections": rows, "is_meta_graph": view.model.meta_graph is not None, "page_size": PAGE_SIZE}


@request("collection")
def collection_page(view: View, query: CollectionQuery) -> CollectionPage:
    model, key, first = view.model, query["key"], max(0, query["page"]) * PAGE_SIZE
    if key not in model.meta.collection_def:
        raise unknown_name("collection", key, model.origin.label, list(model.meta.collection_def))
    kind, items = _stored_items(model.meta.collection_def[key])
    page = protos.CollectionDef()
    if items:
        getattr(page, kind).value.extend(items[first : first + PAGE_SIZE])
    trees = Trees(model.body, list_limit(query["more"]))
    decoded = decode_collection(key, page)
    return {
        "items": [{**_branch(trees, item), "name": str(position)} for position, item in enumerate(decoded, first)],
        "message_types": list(dict.fromkeys(item.DESCRIPTOR.name for item in decoded if isinstance(item, Message))),
    }


def _branch(trees: Trees, item: Any) -> Branch:
    branch = trees.item(item)
    if isinstance(item, Message) and "children" in branch:
        titles = [child for child in branch["children"] if child["name"] in _TITLE_FIELDS]
        title: Branch = titles[0] if titles else {"text": item.DESCRIPTOR.name}
        return {**title, "field": item.DESCRIPTOR.name, "children": branch["children"]}
    return branch


def collections_by_node(model: Model) -> dict[str, list[str]]:
    """The keys of the collections that list each node, by name or as a variable or queue."""
    keys: dict[str, dict[str, None]] = defaultdict(dict)
    for key in sorted(model.meta.collection_def):
        for item in model.collection(key):
            name = item if isinstance(item, str) else getattr(item, "variable_name", getattr(item, "queue_name", ""))
            if node := named_node(model.body, name):
                keys[node][key] = None
    return {node: list(own) for node, own in keys.items()}
