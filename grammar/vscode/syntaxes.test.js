// The TextMate grammars, in the engine that VS Code runs them on.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const read = (/** @type {string} */ file) => fs.readFileSync(path.join(__dirname, file), "utf8");
const engine = fs.readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm"));
const registry = new textmate.Registry({
  onigLib: oniguruma.loadWASM(engine).then(() => oniguruma),
  loadGrammar: async (scope) => JSON.parse(read(`syntaxes/${scope.split(".")[1]}.tmLanguage.json`)),
});

/**
 * Each token with its innermost scope, and whether the text ends outside all strings and comments.
 * @param {string} language
 * @param {string} text
 */
async function tokenize(language, text) {
  const grammar = await registry.loadGrammar(`source.${language}`);
  assert(grammar);
  let state = textmate.INITIAL;
  const scopes = new Map();
  for (const line of text.split("\n")) {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    tokens.forEach((token) => scopes.set(line.slice(token.startIndex, token.endIndex).trim(), token.scopes.at(-1)));
    state = ruleStack;
  }
  return { scopes, isClosed: state.depth === 1 };
}

test("the parts of a .mon file", async () => {
  const { scopes } = await tokenize(
    "mon",
    `event sent(to, size: int) = "a \\" // {to} {_:/[0-9]{2}/}" // note
     rule quick { after sent expect done within 1.5s }
     test "t" holds """
       never "
     """`,
  );
  const expected = {
    event: "storage.type.mon",
    to: "variable.other.property.mon",
    int: "support.type.mon",
    "{to}": "variable.other.placeholder.mon",
    "/[0-9]{2}/": "string.regexp.mon",
    "// note": "comment.line.double-slash.mon",
    quick: "entity.name.function.mon",
    "1.5s": "constant.numeric.mon",
    'never "': "string.quoted.triple.mon",
  };
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((text) => [text, scopes.get(text)])), expected);
});

for (const language of ["mon", "scribble"]) {
  test(`every keyword of ${language}.pest is one`, async () => {
    const keywords = [...read(`../${language}.pest`).matchAll(/^k_(\w+)/gm)].map((found) => found[1]);
    assert(keywords.length > 20);
    for (const keyword of keywords) {
      assert.match((await tokenize(language, `${keyword} x`)).scopes.get(keyword), /^(keyword|storage)\./, keyword);
    }
  });
}

test("no monitor has an error in it, or leaves a string open", async () => {
  for (const name of fs.readdirSync(path.join(__dirname, "../../monitors")).filter((name) => name.endsWith(".mon"))) {
    const { scopes, isClosed } = await tokenize("mon", read(`../../monitors/${name}`));
    assert(isClosed && ![...scopes.values()].some((scope) => scope.startsWith("invalid")), name);
  }
});
