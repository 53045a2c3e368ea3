const js = require("@eslint/js");

module.exports = [js.configs.recommended, { languageOptions: { sourceType: "commonjs", globals: { __dirname: "readonly" } } }];
