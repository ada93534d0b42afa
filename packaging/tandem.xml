<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-tandem-scene">
    <comment>tandem scene</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.ron" weight="40"/>
    <magic><match type="string" value="Scene(" offset="0:1024"/></magic>
  </mime-type>
  <mime-type type="model/x-fbx">
    <comment>FBX model</comment>
    <glob pattern="*.fbx" weight="40"/>
  </mime-type>
  <mime-type type="model/x-ply">
    <comment>PLY model</comment>
    <glob pattern="*.ply" weight="40"/>
  </mime-type>
</mime-info>
