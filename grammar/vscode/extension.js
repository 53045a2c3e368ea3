const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

exports.activate = async () => {
  const command = vscode.workspace.getConfiguration("tracemon").get("path", "tracemon");
  const documentSelector = ["mon", "scribble"];
  const synchronize = { fileEvents: vscode.workspace.createFileSystemWatcher("**/*.{mon,scr}") };
  client = new LanguageClient("tracemon", { command, args: ["lsp"] }, { documentSelector, synchronize });
  await client.start().catch(() => {
    vscode.window.showErrorMessage(`Cannot run "${command} lsp". Install tracemon, or set tracemon.path to its full path.`);
  });
};

exports.deactivate = () => client?.stop();
