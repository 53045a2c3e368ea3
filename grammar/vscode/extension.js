const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

exports.activate = async () => {
  const command = vscode.workspace.getConfiguration("tracemon").get("path", "tracemon");
  const documentSelector = ["mon", "scribble"];
  const synchronize = { fileEvents: vscode.workspace.createFileSystemWatcher("**/*.{mon,scr}") };
  client = new LanguageClient("tracemon", { command, args: ["lsp"] }, { documentSelector, synchronize });
  await client.start();
};

exports.deactivate = () => client?.stop();
