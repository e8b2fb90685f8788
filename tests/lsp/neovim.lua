-- Run on a kernel that lacks a barrier: uses the plugin as a person would, and prints what it sees.
local function say(text) io.stdout:write(text .. "\n") end
local function wait_for_diagnostics(count)
  assert(vim.wait(30000, function() return #vim.diagnostic.get(0) == count end, 20), "no diagnostics came")
end
local function ask(method, params)
  local _, reply = next(vim.lsp.buf_request_sync(0, method, params, 30000))
  return reply.result
end

local ok, problem = pcall(function()
  wait_for_diagnostics(2)
  local found = vim.diagnostic.get(0)
  for _, each in ipairs(found) do
    local line = vim.api.nvim_buf_get_lines(0, each.lnum, each.lnum + 1, true)[1]
    say(each.code .. " at " .. line:sub(each.col + 1, each.end_col))
  end
  vim.api.nvim_win_set_cursor(0, { found[1].lnum + 1, found[1].col })
  say(ask("textDocument/hover", vim.lsp.util.make_position_params(0, "utf-16")).contents.value)

  local params = vim.lsp.util.make_range_params(0, "utf-16")
  params.context = { diagnostics = {} }
  vim.lsp.util.apply_workspace_edit(ask("textDocument/codeAction", params)[1].edit, "utf-16")
  wait_for_diagnostics(0)
  vim.cmd("silent write")
  say("first word is " .. vim.fn.synIDattr(vim.fn.synID(1, 1, true), "name"))
end)
if not ok then say(problem) end
vim.cmd(ok and "quitall!" or "cquit")
