// Parsing JSON without rounding users' numbers to doubles. `JSON.stringify` writes such numbers back digit for digit.

/** The fields of the gateway's replies that hold users' JSON. */
const USER_DATA_FIELDS = new Set(["args", "defaults", "items", "output", "responseSchema", "stateJson", "waitJson"]);

/**
 * A number that a double would print differently becomes raw JSON.
 * @param {string} text
 * @returns {unknown}
 */
export function parseExactJson(text) {
  /** @type {(key: string, value: unknown, context: {source?: string}) => unknown} */
  const keepDigits = (_key, value, { source }) =>
    typeof value === "number" && source !== undefined && source !== String(value) ? JSON.rawJSON(source) : value;
  return JSON.parse(text, keepDigits);
}

/**
 * The page computes with the gateway's own numbers, so raw JSON remains only in `USER_DATA_FIELDS`.
 * @param {any} value
 * @returns {any}
 */
function unwrapNumbers(value) {
  if (JSON.isRawJSON(value)) return Number(value.rawJSON);
  if (typeof value !== "object" || value === null) return value;
  for (const key of Object.keys(value)) if (!USER_DATA_FIELDS.has(key)) value[key] = unwrapNumbers(value[key]);
  return value;
}

/** @param {string} text */
export const parseReply = (text) => unwrapNumbers(parseExactJson(text));
