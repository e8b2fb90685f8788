vim.bo.commentstring = "// %s"

local config = { name = "kverify", cmd = vim.g.kverify_command or { "kverify", "lsp" } }
if vim.lsp.start then
  vim.lsp.start(config)
else
  -- Neovim 0.7, which Debian 12 has.
  vim.g.kverify_client = vim.g.kverify_client or vim.lsp.start_client(config)
  vim.lsp.buf_attach_client(0, vim.g.kverify_client)
end
