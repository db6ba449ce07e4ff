// Drawing and patching the page. Strings only ever become text nodes, so no user's text is read as markup.

const SVG_TAGS = new Set(["svg", "path"]);
/** Control characters, and those that reorder text, could make a command look like another. */
const HIDDEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** @type {WeakMap<Node, Drawing>} */
const drawn = new WeakMap();

/** @param {string} text */
export function inert(text) {
  return text.replace(HIDDEN, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/**
 * @param {string} selector A tag, with any classes after dots.
 * @param {Record<string, unknown>} props A `key` keeps an element with its item when a list changes.
 * @param {Content[]} children
 * @returns {Drawing}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null }, children };
}

/**
 * @param {Content} content
 * @returns {(Drawing | Node | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  // What is left out keeps its place, so that its neighbours keep their elements.
  if (content === false || content === null || content === undefined) return [""];
  return [typeof content === "object" ? content : inert(String(content))];
}

/**
 * Makes the children of `parent` match `content`. Elements are reused, so focus, selection and scrolling survive.
 * @param {Element} parent
 * @param {Content} content
 */
export function patch(parent, content) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [drawn.get(node)?.props.key, node]));
  const unkeyed = old.filter((node) => drawn.get(node)?.props.key === undefined).values();
  const nodes = flatten(content).map((item) => {
    const key = typeof item === "string" || item instanceof Node ? undefined : item.props.key;
    return update(key === undefined ? unkeyed.next().value : keyed.get(key), item);
  });
  const kept = new Set(nodes);
  for (const node of old) if (!kept.has(node)) node.remove();
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node | undefined} node
 * @param {Drawing | Node | string} item
 * @returns {Node}
 */
function update(node, item) {
  if (item instanceof Node) return item;
  if (typeof item === "string") {
    if (!(node instanceof Text)) return new Text(item);
    if (node.data !== item) node.data = item;
    return node;
  }
  const reusable = node && drawn.get(node)?.tag === item.tag;
  const namespace = SVG_TAGS.has(item.tag) ? "http://www.w3.org/2000/svg" : "http://www.w3.org/1999/xhtml";
  const element = /** @type {HTMLElement} */ (reusable ? node : document.createElementNS(namespace, item.tag));
  const before = drawn.get(element)?.props ?? {};
  patch(element, item.children);
  for (const name in { ...before, ...item.props }) {
    if (name !== "key" && before[name] !== item.props[name]) setProperty(element, name, item.props[name]);
  }
  drawn.set(element, item);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {unknown} value
 */
function setProperty(element, name, value) {
  if (name.startsWith("on")) {
    Object.assign(element, { [name]: value ?? null });
  } else if (name === "value") {
    if (element !== document.activeElement) Object.assign(element, { value: value ?? "" });
  } else if (name === "style") {
    const rules = Object.entries(value ?? {}).map(([property, setting]) => `${property}:${setting}`);
    element.style.cssText = rules.join(";");
  } else if (value === false || value === null || value === undefined) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, String(value));
  }
}

/**
 * An element that its caller keeps, and patches or fills by itself.
 * @param {Drawing} drawing
 */
export function create(drawing) {
  const element = /** @type {HTMLElement} */ (update(undefined, drawing));
  drawn.delete(element);
  return element;
}
