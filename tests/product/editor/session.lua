-- Edits two files in Neovim, which has been set up as the manual says, and prints what a user would see.

local function say(label, text)
  io.stdout:write(label, ": ", text, "\n")
end

local function await_diagnostics(count)
  assert(vim.wait(30000, function()
    return #vim.diagnostic.get(0) == count
  end), vim.inspect(vim.diagnostic.get(0)))
  for _, found in ipairs(vim.diagnostic.get(0)) do
    say("diagnostic", ("%d:%d %s"):format(found.lnum + 1, found.col + 1, found.message))
  end
end

-- Puts the cursor where `pattern` matches, and asks the server about that place.
local function ask(method, pattern)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(pattern) > 0, pattern)
  local params = vim.lsp.util.make_position_params(0, "utf-16")
  local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 30000))
  return answer.result
end

local function complete(pattern)
  local labels = vim.tbl_map(function(item)
    return item.label
  end, ask("completion", pattern))
  say("completion", table.concat(labels, " "))
end

local function session()
  vim.cmd("edit jobs.mon")
  await_diagnostics(1)
  say("hover", ask("hover", "after \\zsstarted").contents.value)
  local place = ask("definition", "after \\zsstarted")
  say("definition", vim.fn.fnamemodify(vim.uri_to_fname(place.uri), ":t") .. ":" .. place.range.start.line + 1)
  vim.cmd("%s/finishd/finished/")
  await_diagnostics(0)
  vim.cmd("%s/expect finished/expect /")
  await_diagnostics(1)
  complete("expect \\zs ")

  vim.cmd("edit! Ping.scr")
  await_diagnostics(1)
  complete("to \\zsC")
end

local is_ok, problem = pcall(session)
say("end", is_ok and "ok" or problem)
vim.cmd("qall!")
